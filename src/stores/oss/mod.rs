//! Tables of files, in a bucket or a folder.

mod partitions;
mod read;
mod staging;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use chrono_tz::Tz;

use super::{Delivery, Journal, Pieces, ReadRequest, Sink, Source};
use crate::formats::{self, Field, Layout};
use crate::model::{
    Column, ColumnShape, Diagnostic, FileSet, FileVersion, Fingerprint, Location, Predicate, Result, Schema, Store,
    Table, TableShape,
};
use crate::objects::Objects;
use crate::objects::blocking;

/// The source column that holds each row's file name.
pub const FILE_COLUMN: &str = "_file";

#[derive(Clone)]
pub struct FileTable {
    objects: Objects,
    table: Table,
    files: FileSet,
    time_zone: Tz,
    is_local: bool,
}

impl FileTable {
    pub(super) fn new(objects: Objects, schema: &Schema, table: &Table, files: &FileSet) -> Self {
        let is_local = matches!(schema.store, Store::Oss(Location::Folder(_)));
        Self { objects, table: table.clone(), files: files.clone(), time_zone: schema.time_zone, is_local }
    }

    pub fn is_local(&self) -> bool {
        self.is_local
    }

    pub fn file_url(&self, path: &str) -> String {
        self.objects.url(path)
    }

    pub fn url(&self) -> String {
        self.objects.url(&self.files.location)
    }

    /// The table's folder, ready to have a name appended.
    fn folder(&self) -> String {
        let location = self.files.location.trim_end_matches('/');
        if location.is_empty() { String::new() } else { format!("{location}/") }
    }

    /// The data files that are ready, or `None` if the location does not exist.
    pub async fn find(&self) -> Result<Option<Vec<FileVersion>>> {
        let found = self.objects.find(&self.files.location, self.files.ready_file.as_deref()).await;
        found.map_err(|error| error.at(self.table.site.of("location")))
    }

    pub fn missing(&self) -> Diagnostic {
        let detail =
            format!("{} does not exist. Check the `location` of {} and of its schema.", self.url(), self.table.address);
        Diagnostic::error("Source location not found", detail).at(self.table.site.of("location"))
    }

    /// Leaves out the files whose partition values fail a filter.
    pub fn prune(&self, shape: &TableShape, files: &mut Vec<FileVersion>, filters: &[Predicate]) {
        let partitions = self.partitions(shape);
        let filters: Vec<_> = filters.iter().filter(|filter| partitions.can_judge(filter)).collect();
        // A folder name that cannot be read stays, to be reported when its file is.
        files.retain(|file| filters.iter().all(|filter| partitions.satisfies(&file.path, filter).unwrap_or(true)));
    }

    /// A file that the filters select by its partition, and that is not among the `ready` ones.
    pub async fn first_unready(
        &self,
        shape: &TableShape,
        ready: &[FileVersion],
        filters: &[Predicate],
    ) -> Result<Option<FileVersion>> {
        let partitions = self.partitions(shape);
        if self.files.ready_file.is_none() || !filters.iter().any(|filter| partitions.can_judge(filter)) {
            return Ok(None);
        }
        let mut files = self.objects.find(&self.files.location, None).await?.unwrap_or_default();
        self.prune(shape, &mut files, filters);
        let ready: HashSet<_> = ready.iter().map(|file| &file.path).collect();
        let is_marker = |file: &FileVersion| file.path.rsplit('/').next() == self.files.ready_file.as_deref();
        Ok(files.into_iter().find(|file| !ready.contains(&file.path) && !is_marker(file)))
    }

    pub async fn content_hash(&self, file: &FileVersion) -> Result<Fingerprint> {
        self.objects.content_hash(file).await
    }

    /// The table's columns as declared, or else as its first file has them.
    pub async fn shape(&self) -> Result<TableShape> {
        if !self.table.columns.is_empty() {
            return Ok(TableShape::portable(&self.table));
        }
        let columns = self.discover(false).await?;
        Ok(TableShape::portable(&Table { columns, ..self.table.clone() }))
    }

    /// Reads the columns from the first file that has content.
    async fn discover(&self, guess_types: bool) -> Result<Vec<Column>> {
        let (path, file) = self.sample().await?;
        let (name, format) = (self.objects.url(&path), self.files.format.clone());
        let fields = blocking(move || formats::discover(&format, &name, file, guess_types)).await;
        let column = |name: String, type_name: String| Column { name, type_name, ..Column::default() };
        let fields = fields.map_err(|error| error.at(self.table.site.block.clone()))?.into_iter();
        let stored = fields.filter(|field| !self.files.partition_by.contains(&field.name));
        Ok(stored
            .map(|field| column(field.name, field.column_type.portable_name()))
            .chain(self.files.partition_by.iter().map(|name| column(name.clone(), "string".into())))
            .collect())
    }

    /// The table with the format, partitions and column types that its first file suggests.
    pub async fn guess(&self) -> Result<Table> {
        let (path, file) = self.sample().await?;
        let name = self.objects.url(&path);
        let format = blocking(move || formats::guess_format(&name, file)).await?;
        let below = path.strip_prefix(&self.folder()).unwrap_or(&path);
        let files = FileSet { format, partition_by: partitions::names_in(below), ..self.files.clone() };
        let columns = Self { files: files.clone(), ..self.clone() }.discover(true).await?;
        Ok(Table { files: Some(files), columns, ..self.table.clone() })
    }

    async fn sample(&self) -> Result<(String, Arc<read::FileBytes>)> {
        let files = self.find().await?.ok_or_else(|| self.missing())?;
        let file = files.iter().find(|file| file.size > 0).ok_or_else(|| {
            let detail = format!("{} has no file to take columns from. Add `column` blocks.", self.url());
            Diagnostic::error("Table has no columns", detail).at(self.table.site.block.clone())
        })?;
        Ok((file.path.clone(), Arc::new(read::FileBytes(self.objects.reader(file)))))
    }

    /// Deletes the data files and the ledger.
    pub async fn delete(&self) -> Result<()> {
        let ledger = self.objects.list(&format!("{}{}", self.folder(), Journal::FOLDER)).await?;
        // The ledger goes last, and from its end, so that it stays readable if this is cut short.
        for file in self.find().await?.iter().flatten().chain(ledger.iter().rev()) {
            self.objects.delete(&file.path).await?;
        }
        Ok(())
    }

    pub(super) fn journal(&self) -> Journal {
        Journal::new(self.objects.clone(), self.folder())
    }

    fn partitions(&self, shape: &TableShape) -> partitions::Partitions {
        let columns = self.files.partition_by.iter().filter_map(|name| shape.column(name)).cloned().collect();
        partitions::Partitions::new(columns, &self.table, self.time_zone)
    }

    /// How the columns that are not in folder names lie in each file.
    fn layout(&self, shape: &TableShape) -> Layout {
        self.layout_of(shape, false)
    }

    fn layout_of(&self, shape: &TableShape, in_folder_names: bool) -> Layout {
        let field = |column: &ColumnShape| {
            let declared = self.table.column(&column.name).cloned().unwrap_or_default();
            Field {
                name: column.name.clone(),
                aliases: declared.aliases,
                column_type: column.column_type.clone(),
                date_format: declared.date_format,
                sensitive: declared.sensitive,
                not_null: column.not_null,
            }
        };
        let stored =
            shape.columns.iter().filter(|column| self.files.partition_by.contains(&column.name) == in_folder_names);
        Layout { format: self.files.format.clone(), fields: stored.map(field).collect(), time_zone: self.time_zone }
    }

    pub(super) fn source(&self, shape: &TableShape) -> impl Source + use<> {
        read::FileSource::new(self, shape)
    }

    /// Reads the files as one, so that a batch may hold rows of several.
    pub fn read_together(&self, shape: &TableShape, files: Arc<[FileVersion]>, request: Arc<ReadRequest>) -> Pieces {
        read::FileSource::new(self, shape).read_files(files, request)
    }

    pub(super) fn sink(&self, delivery: Delivery) -> impl Sink + use<> {
        write::FileSink::new(self.clone(), delivery)
    }

    /// Checks that `replace` would remove only files that its own pipeline wrote.
    pub async fn check_replaceable(&self, delivery: &Delivery) -> Result<()> {
        write::FileSink::new(self.clone(), delivery.clone()).replaced_files().await.map(drop)
    }
}
