//! Input variables: where their values come from, and their validation.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::mpsc;

use super::{Aspect, Eval, Evaluator, Failure, Instance, bounded};
use crate::lang::Assignment;
use crate::lang::decode::check_condition;
use crate::lang::grammar::{Item, VALIDATION};
use crate::lang::module::Declaration;
use crate::lang::paths::file_names;
use crate::lang::syntax::{File, is_identifier};
use crate::lang::value::{Type, Value};
use crate::model::{Diagnostic, Diagnostics, Result, Span};

pub struct Given<'g> {
    pub environment: &'g [(String, String)],
    pub assignments: &'g [Assignment],
    pub saved: &'g BTreeMap<String, serde_json::Value>,
}

/// What becomes of a root variable that has no value.
pub enum Missing {
    Error,
    Unknown,
    Ask(mpsc::Sender<Question>),
}

pub struct Question {
    pub name: String,
    pub description: Option<String>,
    pub sensitive: bool,
    pub reply: mpsc::Sender<Option<String>>,
}

#[derive(Clone)]
pub(super) struct Supplied {
    content: Content,
    /// Completes "The value of var.x …".
    origin: String,
    span: Option<Span>,
}

#[derive(Clone)]
enum Content {
    /// The value or HCL for it, depending on the variable's type.
    Text(String),
    Value(Value),
}

impl Supplied {
    fn text(text: &str, origin: impl Into<String>) -> Self {
        Self { content: Content::Text(text.to_owned()), origin: origin.into(), span: None }
    }

    fn value(value: Value, origin: impl Into<String>, span: Option<Span>) -> Self {
        Self { content: Content::Value(value), origin: origin.into(), span }
    }
}

impl Evaluator {
    /// The root module's values, where a later source wins.
    pub(super) fn gather(&self, given: &Given) -> Result<HashMap<String, Supplied>, Diagnostics> {
        let from_environment =
            |(name, text): &(String, String)| (name.clone(), Supplied::text(text, format!("in SYNCFORM_VAR_{name}")));
        let mut supplied: HashMap<_, _> = given.environment.iter().map(from_environment).collect();
        let mut names = file_names(&self.root).unwrap_or_default();
        names.retain(|name| {
            let name = name.strip_suffix(".json").unwrap_or(name);
            name == "syncform.sfvars" || name.ends_with(".auto.sfvars")
        });
        names.sort_by_key(|name| name.contains(".auto.sfvars"));
        let automatic: Vec<_> = names.into_iter().map(|name| Assignment::File(name.into())).collect();

        for assignment in automatic.iter().chain(given.assignments) {
            let values = match assignment {
                Assignment::Var(text) => self.read_flag(text).map(|one| vec![one]),
                Assignment::File(path) => self.read_values(&path.to_string_lossy()),
            };
            match values {
                Ok(values) => supplied.extend(values),
                Err(error) => self.report.add(error),
            }
        }
        for (name, json) in given.saved {
            if let Ok(value) = Value::from_json_text(&json.to_string()) {
                supplied.insert(name.clone(), Supplied::value(value, "in the saved plan", None));
            }
        }
        if self.report.has_errors() {
            self.report.finish()?;
        }
        Ok(supplied)
    }

    fn read_flag(&self, text: &str) -> Result<(String, Supplied)> {
        let assignment = text.split_once('=').map(|(name, value)| (name.trim(), value));
        let (name, value) = assignment.filter(|(name, _)| is_identifier(name)).ok_or_else(|| {
            Diagnostic::error("Invalid -var", "-var takes a name, = and a value. Write -var 'NAME=VALUE'.")
        })?;
        self.tree.root.find(Item::Variable, name)?;
        Ok((name.to_owned(), Supplied::text(value, "given with -var")))
    }

    fn read_values(&self, path: &str) -> Result<Vec<(String, Supplied)>> {
        let file = File::read(&self.root, path, File::of_values)?;
        let mut values = Vec::new();
        if path.ends_with(".json") {
            let entries = Value::from_json_text(&file.text).and_then(|json| json.entries());
            let entries =
                entries.map_err(|problem| Diagnostic::error("Invalid variables file", format!("{path} {problem}.")))?;
            values.extend(entries.into_iter().map(|(name, value)| (name.to_string(), value, None)));
        } else {
            let body = file.parse_body()?;
            if let Some(block) = body.blocks().next() {
                let detail = "A variables file holds only NAME = VALUE lines. Move this block to an .hcl file.";
                return Err(Diagnostic::error("Invalid variables file", detail).at(file.header(block)));
            }
            for attribute in body.attributes() {
                let span = file.span(&attribute.key);
                let value = self.settle(self.constant_scope(&file).evaluate(&attribute.value), &span);
                values.extend(value.map(|value| (attribute.key.to_string(), value, Some(span))));
            }
        }
        for (name, _, span) in values.iter().filter(|(name, ..)| self.tree.root.get(Item::Variable, name).is_none()) {
            let hint = self.tree.root.suggest(Item::Variable, name, "");
            let detail = format!("{path} sets \"{name}\", which no variable block declares, so it is ignored.{hint}");
            self.report.add(Diagnostic::warning("Undeclared variable", detail).at(span.clone()));
        }
        Ok(values
            .into_iter()
            .map(|(name, value, span)| (name, Supplied::value(value, format!("in {path}"), span)))
            .collect())
    }

    pub(super) fn variable(&self, instance: &Rc<Instance>, declaration: &Declaration) -> Eval {
        let Declaration { name, file, header, .. } = declaration;
        let constants = self.constant_scope(file);
        let fields = constants.declared_fields(declaration);
        let description = fields.get("description", Value::text);
        let (sensitive, nullable) = (fields.flag("sensitive"), fields.get("nullable", Value::boolean).unwrap_or(true));
        let of = declaration.attribute("type").map_or(Ok(Type::Any), |written| constants.type_constraint(written))?;

        let fit = |Supplied { content, origin, span }| {
            let value = match content {
                Content::Value(value) => value,
                Content::Text(text) if of.takes_plain_text() => text.into(),
                Content::Text(text) => {
                    let file = File::of_values(&format!("var.{name}"), text.trim().replace("\r\n", "\n"));
                    self.constant_scope(&file).evaluate(&file.parse_expression()?)?
                }
            };
            if !matches!(of, Type::Any) {
                self.spend(value.bytes() / 256)?;
            }
            let converted = of.convert(&value.marked_if(sensitive)).map_err(|problem| {
                Diagnostic::error(
                    "Invalid value for a variable",
                    format!("The value of var.{name} {origin} {problem}."),
                )
                .at(span)
            })?;
            bounded(converted)
        };
        // A diagnostic quotes the line that it points at.
        let default_span = |default| Some(if sensitive { header.clone() } else { file.span(default) });
        let default = declaration
            .attribute("default")
            .map(|it| fit(Supplied::value(constants.evaluate(it)?, "in its default", default_span(it))));

        let value = match (self.supplied(instance, name, sensitive)?.map(fit).transpose()?, default.transpose()?) {
            (Some(value), Some(default)) if value.is_null() && !nullable => default,
            (Some(value), _) | (None, Some(value)) => value,
            (None, None) => fit(self.ask(instance, name, description.as_deref(), sensitive)?)?,
        };
        if value.is_null() && !nullable {
            return Err(Failure::error(
                "Invalid value for a variable",
                format!("var.{name} is not nullable. Give it a value."),
            ));
        }
        self.report.hide(&value);
        self.unvalidated.borrow_mut().push(instance.node(declaration, Aspect::Value));
        Ok(value)
    }

    fn supplied(&self, instance: &Instance, name: &str, sensitive: bool) -> Eval<Option<Supplied>> {
        let Some(caller) = &instance.caller else { return Ok(self.supplied.get(name).cloned()) };
        let call = &caller.instance.module.declarations[caller.declaration];
        let Some(argument) = call.attribute(name) else { return Ok(None) };
        let value = self.report.about(caller.instance.subject(), || {
            let value =
                self.scope(&caller.instance, call).with(caller.repetition.clone(), |scope| scope.evaluate(argument));
            self.settle(value, &call.header).ok_or(Failure::Unknown)
        })?;
        let span = if sensitive { call.header.clone() } else { call.file.span(argument) };
        Ok(Some(Supplied::value(value, "in this call", Some(span))))
    }

    fn ask(&self, instance: &Instance, name: &str, description: Option<&str>, sensitive: bool) -> Eval<Supplied> {
        let answer = match &self.missing {
            _ if instance.caller.is_some() => return Err(Failure::Unknown),
            Missing::Unknown => return Err(Failure::Unknown),
            // Nobody should type a password only to be shown a mistake that was already known.
            Missing::Ask(_) if self.report.has_errors() => return Err(Failure::Unknown),
            Missing::Ask(questions) => {
                let (reply, answers) = mpsc::channel();
                let question =
                    Question { name: name.to_owned(), description: description.map(str::to_owned), sensitive, reply };
                questions.send(question).ok().and_then(|()| answers.recv().ok().flatten())
            }
            Missing::Error => None,
        };
        answer.map(|text| Supplied::text(&text, "that was entered")).ok_or_else(|| {
            let detail = format!("var.{name} has no value. Set SYNCFORM_VAR_{name}, pass -var '{name}=…', or put it in an .auto.sfvars file.");
            Failure::error("Missing variable", detail)
        })
    }

    /// Runs last, since a condition may use anything, even what depends on its variable.
    pub(super) fn validate_variables(&self) {
        while let Some(node) = { self.unvalidated.borrow_mut().pop() } {
            let instance = self.instance(node.instance);
            let declaration = &instance.module.declarations[node.declaration];
            let scope = self.scope(&instance, declaration);
            for block in declaration.body.get_blocks(VALIDATION.name) {
                self.report.about(instance.subject(), || {
                    let fields = scope.fields(&VALIDATION, String::new(), declaration.file.header(block), &block.body);
                    check_condition(&fields, "Invalid value for a variable");
                });
            }
        }
    }
}
