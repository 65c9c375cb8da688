//! Reads the root module's folder, and those of the modules that it calls.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::expr::Expression;

use super::git::GitSource;
use super::grammar::Item;
use super::module::{Declaration, Module};
use super::paths::{file_names, join_paths};
use super::syntax::File;
use crate::model::{Diagnostic, Diagnostics, Result};

const MAX_MODULE_DEPTH: usize = 32;

/// The root module and every module that it reaches.
pub struct Tree {
    pub root: Rc<Module>,
    pub modules: Vec<Rc<Module>>,
    /// Why some calls have no callee.
    pub problems: Diagnostics,
}

pub fn read(root: &Path) -> Result<Tree, Diagnostics> {
    let mut reader = Reader::new(root, None);
    let root = reader.module(".")?;
    Ok(Tree { root, modules: reader.modules.into_values().flatten().collect(), problems: reader.problems })
}

pub fn install(root: &Path, upgrade: bool) -> Result<Vec<String>, Diagnostics> {
    let mut reader = Reader::new(root, Some(upgrade));
    reader.module(".")?;
    reader.problems.into_result(reader.fetched.into_values().collect())
}

struct Reader<'r> {
    root: &'r Path,
    /// Set while installing: whether to fetch again what is already there.
    upgrade: Option<bool>,
    /// Sources by checkout folder.
    fetched: indexmap::IndexMap<String, String>,
    modules: HashMap<String, Option<Rc<Module>>>,
    /// The real paths of the modules being read, outermost first.
    callers: Vec<PathBuf>,
    problems: Diagnostics,
}

impl<'r> Reader<'r> {
    fn new(root: &'r Path, upgrade: Option<bool>) -> Self {
        let (fetched, modules, callers, problems) = Default::default();
        Self { root, upgrade, fetched, modules, callers, problems }
    }

    fn module(&mut self, folder: &str) -> Result<Rc<Module>, Diagnostics> {
        if let Some(known) = self.modules.get(folder) {
            return known.clone().ok_or_else(Diagnostics::default);
        }
        let unreadable = |error| {
            Diagnostic::error(
                "Unreadable module",
                format!("The folder {folder} cannot be read: {error}. Correct its path."),
            )
        };
        let real_path = self.root.join(folder).canonicalize().map_err(unreadable)?;
        if self.callers.contains(&real_path) {
            let detail = format!("The module in {folder} calls itself, directly or through others. Remove this call.");
            return Err(Diagnostic::error("Module cycle", detail).into());
        }
        if self.callers.len() > MAX_MODULE_DEPTH {
            let detail =
                format!("Modules are nested more than {MAX_MODULE_DEPTH} deep. Call some of them side by side.");
            return Err(Diagnostic::error("Modules nested too deeply", detail).into());
        }
        let names = file_names(&real_path).map_err(unreadable)?;
        let mut module = self.parse(folder, &names).inspect_err(|_| drop(self.modules.insert(folder.into(), None)))?;

        self.callers.push(real_path);
        for call in module.declarations.iter_mut().filter(|declaration| declaration.item == Item::Call) {
            let span = call.attribute("source").map_or(call.header.clone(), |source| call.file.span(source));
            match self.locate(folder, call).map_err(Diagnostics::from).and_then(|callee| self.module(&callee)) {
                Ok(callee) => call.callee = Some(callee),
                Err(errors) => self.problems.0.extend(errors.0.into_iter().map(|error| error.at(span.clone()))),
            }
        }
        self.callers.pop();
        let module = Rc::new(module);
        self.modules.insert(folder.to_owned(), Some(module.clone()));
        Ok(module)
    }

    fn parse(&self, folder: &str, names: &[String]) -> Result<Module, Diagnostics> {
        let names: Vec<_> = names.iter().filter(|name| name.ends_with(".hcl")).collect();
        if names.is_empty() {
            let detail = match folder {
                "." => "This folder has no .hcl files. Run `syncform init` to start a project here.".into(),
                _ => format!("The folder {folder} has no .hcl files. Point `source` at a module."),
            };
            return Err(Diagnostic::error("No configuration", detail).into());
        }
        let mut module = Module::new(folder);
        let mut errors = Diagnostics::default();
        for name in names {
            let Some(file) = errors.keep(File::read(self.root, &join_paths(folder, name), File::new)) else { continue };
            for (part, body) in errors.keep(file.parse_in_parts()).into_iter().flatten() {
                let part = Rc::new(part);
                for structure in body {
                    let declared = module.declare(&part, structure);
                    module.problems.keep(declared);
                }
            }
        }
        errors.into_result(module)
    }

    /// The folder of the module that `call` names.
    fn locate(&mut self, folder: &str, call: &Declaration) -> Result<String> {
        let invalid = || {
            let detail =
                "`source` must be a plain string: a path that starts with ./ or ../, or git::URL//FOLDER?ref=TAG.";
            Diagnostic::error("Invalid module source", detail)
        };
        let source = call.attribute("source").and_then(Expression::as_str).ok_or_else(invalid)?;
        if matches!(source.split('/').next(), Some("." | "..")) || Path::new(source).is_absolute() {
            return Ok(join_paths(folder, source));
        }
        let git = GitSource::parse(source.strip_prefix("git::").ok_or_else(invalid)?)?;
        let checkout = git.checkout_folder();
        let is_present = self.root.join(&checkout).is_dir();
        match self.upgrade {
            Some(upgrade) if !is_present || (upgrade && !self.fetched.contains_key(&checkout)) => {
                git.fetch(self.root)?;
                self.fetched.insert(checkout.clone(), super::syntax::mask_credentials(source));
            }
            None if !is_present => {
                let detail =
                    format!("module.{} comes from git and has not been fetched. Run `syncform init`.", call.name);
                return Err(Diagnostic::error("Module not installed", detail));
            }
            _ => {}
        }
        Ok(join_paths(&checkout, git.folder))
    }
}
