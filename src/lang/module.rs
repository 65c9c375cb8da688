//! The declarations in one folder's files.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body, Structure};

use super::grammar::{CALL, Item, Spec, TOP_LEVEL};
use super::syntax::{File, is_identifier};
use crate::model::{Diagnostic, Diagnostics, Result, Span, nearest_or, nearest_or_all};

/// A top-level block, or one attribute of a `locals` block.
pub struct Declaration {
    /// Its position in its module.
    pub id: usize,
    pub item: Item,
    pub spec: &'static Spec,
    /// Empty for blocks that have no label.
    pub name: String,
    pub file: Rc<File>,
    pub header: Span,
    /// A local's body holds only its own attribute.
    pub body: Body,
    /// The module that a `module` block calls, if it could be read.
    pub callee: Option<Rc<Module>>,
}

impl Declaration {
    pub fn is_repeated(&self) -> bool {
        self.body.has_attribute("count") || self.body.has_attribute("for_each")
    }

    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        self.body.get_attribute(name).map(|attribute| &attribute.value)
    }
}

#[derive(Default)]
pub struct Module {
    /// Relative to the root module, with `/`.
    pub folder: String,
    pub declarations: Vec<Declaration>,
    names: HashMap<Item, BTreeMap<String, usize>>,
    /// Blocks that could not be declared.
    pub problems: Diagnostics,
}

impl Module {
    pub fn new(folder: &str) -> Self {
        Self { folder: folder.to_owned(), ..Self::default() }
    }

    pub fn all(&self, item: Item) -> impl Iterator<Item = &Declaration> {
        self.declarations.iter().filter(move |declaration| declaration.item == item)
    }

    pub fn get(&self, item: Item, name: &str) -> Option<&Declaration> {
        self.names.get(&item)?.get(name).map(|&id| &self.declarations[id])
    }

    pub fn suggest(&self, item: Item, name: &str, advice: &str) -> String {
        nearest_or(name, self.names.get(&item).into_iter().flat_map(BTreeMap::keys), advice)
    }

    pub fn find(&self, item: Item, name: &str) -> Result<&Declaration> {
        self.get(item, name).ok_or_else(|| {
            let place =
                if self.folder == "." { "the root module".into() } else { format!("the module in {}", self.folder) };
            let hint = self.suggest(item, name, " Declare it, or correct the name.");
            Diagnostic::error("Undeclared name", format!("There is no {}.{name} in {place}.{hint}", item.prefix()))
        })
    }

    pub fn declare(&mut self, file: &Rc<File>, structure: Structure) -> Result<()> {
        let block = structure.into_block().map_err(|attribute| {
            let detail = "Attributes belong in a block. Put this in `locals { … }`, or in an .sfvars file if it sets a variable.";
            Diagnostic::error("Attribute outside a block", detail).at(file.span(&attribute))
        })?;
        let header = file.header(&block);
        let (item, spec) = identify(&block).map_err(|error| error.at(header.clone()))?;
        let declaration = |name, header, body| Declaration {
            id: 0,
            item,
            spec,
            name,
            file: file.clone(),
            header,
            body,
            callee: None,
        };
        if item != Item::Local {
            let name = block.labels.last().map(|label| label.as_str().to_owned()).unwrap_or_default();
            self.add(declaration(name, header, block.body));
            return Ok(());
        }
        for structure in block.body {
            match structure {
                Structure::Attribute(local) => {
                    self.add(declaration(local.key.to_string(), file.span(&local.key), Body::from_iter([local])));
                }
                Structure::Block(inner) => {
                    let detail = format!("`locals` holds only attributes. Write {} = {{ … }}.", inner.ident.as_str());
                    self.problems.push(Diagnostic::error("Unknown block", detail).at(file.header(&inner)));
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, declaration: Declaration) {
        let Declaration { item, name, header, .. } = &declaration;
        if let Some(first) = self.get(*item, name) {
            let place = format!("{}, line {}", first.header.file.name, first.header.line());
            let detail = match item {
                Item::State => format!("There is already a state block in {place}. Keep one."),
                _ => format!("{}.{name} is already declared in {place}. Rename one of them.", item.prefix()),
            };
            return self.problems.push(Diagnostic::error("Duplicate declaration", detail).at(header.clone()));
        }
        let id = self.declarations.len();
        if !matches!(item, Item::Moved | Item::Removed) {
            self.names.entry(*item).or_default().insert(name.clone(), id);
        }
        self.declarations.push(Declaration { id, ..declaration });
    }
}

fn identify(block: &Block) -> Result<(Item, &'static Spec)> {
    let name = block.ident.as_str();
    let mut specs = TOP_LEVEL.iter().filter(|(_, spec)| spec.name == name);
    let Some((_, first)) = specs.clone().next() else {
        let mut names: Vec<_> = TOP_LEVEL.iter().map(|(_, spec)| spec.name).collect();
        names.dedup();
        return Err(Diagnostic::error(
            "Unknown block",
            format!("There is no \"{name}\" block.{}", nearest_or_all(name, &names)),
        ));
    };
    check_labels(first, block)?;
    if let Some(label) = block.labels.last().filter(|label| !is_identifier(label)) {
        let detail = format!(
            "{:?} cannot be a label. Use letters, digits, _ and -, and start with a letter or _.{}",
            label.as_str(),
            if name == "table" { " The table's own name can differ: set `name`." } else { "" }
        );
        return Err(Diagnostic::error("Invalid label", detail));
    }
    let kinds: Vec<_> = specs.clone().filter_map(|(_, spec)| spec.variant).collect();
    let kind = block.labels.first().map_or("", |label| label.as_str());
    let (item, spec) = specs.find(|(_, spec)| spec.variant.is_none_or(|variant| variant == kind)).ok_or_else(|| {
        let hint = nearest_or_all(kind, &kinds);
        Diagnostic::error("Unknown kind", format!("There is no {name} of the kind \"{kind}\".{hint}"))
    })?;
    if *item == Item::Variable && CALL.attribute(kind).is_some() {
        let detail = format!("\"{kind}\" has its own meaning in a module block. Give the variable another name.");
        return Err(Diagnostic::error("Reserved name", detail));
    }
    Ok((*item, spec))
}

pub fn check_labels(spec: &Spec, block: &Block) -> Result<()> {
    if block.labels.len() == spec.labels.len() {
        return Ok(());
    }
    Err(Diagnostic::error("Wrong number of labels", format!("Write this block as {}.", spec.usage())))
}
