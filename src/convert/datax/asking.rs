//! Asks a job's source and target what the job leaves unsaid: which columns there are, and which files.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Job;
use super::context::Live;
use super::loading::Workspace;
use super::rows::Kind;
use super::translation::{Extent, Outline};
use crate::convert::draft::{Draft, Reference};
use crate::model::{Diagnostic, Diagnostics, Project, Result, Table};
use crate::sql::quote;
use crate::stores::Stores;
use crate::{cast, plan};

impl Job {
    /// A `jdbcUrl` that fails gives way to the next in its list.
    pub(super) async fn ask(&self) -> Result<Live, Diagnostics> {
        let mut live = Live { is_asked: true, ..Live::default() };
        loop {
            let mut draft = Draft::default();
            let Some(outline) = self.translate(&mut draft, &live, None, Extent::Tables) else {
                return Err(draft.problems);
            };
            let Err(problems) = ask_once(&mut live, &outline, &draft).await else { return Ok(live) };
            let places = problems.0.iter().filter_map(|problem| Some(problem.span.as_ref()?.range.start));
            let failed: Vec<_> = places.filter(|place| outline.urls_with_fallback.contains(place)).collect();
            if failed.is_empty() {
                draft.problems.append(problems);
                return Err(draft.problems);
            }
            live.failed_urls.extend(failed);
        }
    }
}

async fn ask_once(live: &mut Live, outline: &Outline, draft: &Draft) -> Result<(), Diagnostics> {
    if outline.is_generated && outline.target.is_none() && outline.service_target.is_none() {
        return Ok(());
    }
    let (workspace, loaded) = Workspace::load(draft)?;
    let stores = Arc::new(Stores::new(loaded.project.schemas.values()));
    let asked = fill(live, outline, &loaded.project, &stores).await;
    stores.close().await;
    asked.map_err(|problems| workspace.explain(problems))
}

async fn fill(live: &mut Live, outline: &Outline, project: &Project, stores: &Arc<Stores>) -> Result<(), Diagnostics> {
    let table = |reference: &Reference| {
        project.tables.values().find(|table| table.address.to_string() == reference.address()).expect("it was declared")
    };
    for schema in project.schemas.values().filter(|_| !outline.urls_with_fallback.is_empty()) {
        if let Some(database) = stores.database(&schema.address) {
            database.catalog(|_| false).await.map_err(|error| error.at(schema.site.block.clone()))?;
        }
    }
    let sources: Vec<_> = outline.sources.iter().map(table).collect();
    if let Some(allows_no_files) = outline.allows_no_files {
        live.empty_paths = empty_paths(&sources, allows_no_files, stores).await?;
    }
    let first = sources.iter().enumerate().find(|(index, _)| !live.empty_paths.contains(index));
    if let Some((_, source)) = first.filter(|(_, source)| source.columns.is_empty()) {
        live.source = Some(columns(source, false, project, stores).await?);
    }
    if let Some(target) = outline.service_target.as_ref().map(table) {
        let service = stores.service(&target.schema).expect("it is in a service");
        live.service_target = service.inspect(target).await?;
    }
    if let Some(target) = &outline.target {
        live.target = Some(columns(table(target), true, project, stores).await?);
    }
    Ok(())
}

/// As in DataX, it is an error if no path matches a file.
async fn empty_paths(tables: &[&Table], allows_no_files: bool, stores: &Stores) -> Result<BTreeSet<usize>> {
    let (mut empty, mut seen) = (BTreeSet::new(), BTreeSet::new());
    for (index, table) in tables.iter().enumerate() {
        let files = stores.files(table)?.expect("the reader reads files");
        let error = |summary, detail| Diagnostic::error(summary, detail).at(table.site.block.clone());
        let found = files.find().await?;
        let is_last = index + 1 == tables.len();
        if !allows_no_files && found.as_ref().is_none_or(|found| is_last && found.is_empty() && seen.is_empty()) {
            return Err(error("No file to read", format!("Nothing matches {}. Check the path.", files.url())));
        }
        let found = found.unwrap_or_default();
        if let Some(url) =
            found.iter().map(|file| files.file_url(&file.path)).find(|url| !seen.insert(std::path::absolute(url).ok()))
        {
            return Err(error("Paths overlap", format!("{url} matches an earlier path too. Keep the paths apart.")));
        }
        if found.iter().all(|file| file.size == 0) {
            empty.insert(index);
        }
    }
    Ok(empty)
}

async fn columns(
    table: &Table,
    to_write: bool,
    project: &Project,
    stores: &Arc<Stores>,
) -> Result<Vec<(String, Kind)>, Diagnostics> {
    let sql = format!("SELECT * FROM {}.{}", quote(&table.schema.sql_name()), quote(&table.name));
    let located = |problem: Diagnostic| problem.at(table.site.block.clone());
    let planned = plan::query(project, stores, &sql).await;
    let (outputs, _) = planned.map_err(|problems| Diagnostics(problems.0.into_iter().map(located).collect()))?;
    let usable =
        outputs.into_iter().filter(|output| !(to_write && output.source.as_ref().is_some_and(|it| it.generated)));
    let column = |output: crate::sql::Output| {
        let column_type =
            output.source.map(|source| source.column_type).or_else(|| cast::column_type(&output.data_type));
        (output.name.unwrap_or(output.label), Kind::of(&column_type.unwrap_or_default()))
    };
    Ok(usable.map(column).collect())
}
