//! Checks names without evaluating anything, so that a mistake shows even in a branch or block that is not in use.

use hcl_edit::expr::{Expression, ForExpr, FuncCall, Traversal, TraversalOperator};
use hcl_edit::structure::{Attribute, Block, Body};
use hcl_edit::template::ForDirective;
use hcl_edit::visit::{self, Visit};
use hcl_edit::{Decorated, Ident};

use super::functions;
use super::grammar::{DYNAMIC, Item, Spec};
use super::module::{Declaration, Module, check_labels};
use super::report::Report;
use super::syntax::File;
use crate::model::{Diagnostic, Result, Span, nearest_or, nearest_or_all};

/// Special attributes that hold addresses or types, whose words are not references.
const NOT_EXPRESSIONS: [&str; 6] = ["type", "default", "from", "to", "ignore_changes", "iterator"];

pub fn check_module(module: &Module, report: &Report) {
    module.problems.0.iter().for_each(|problem| report.add(problem.clone()));
    module.declarations.iter().for_each(|declaration| check_declaration(module, declaration, report));
}

pub fn check_declaration(module: &Module, declaration: &Declaration, report: &Report) {
    let Declaration { item, spec, body, file, header, .. } = declaration;
    let mut checker = Checker { module, file, report, bound: Vec::new() };
    for (attribute, name) in [("count", "count"), ("for_each", "each")] {
        if body.has_attribute(attribute) {
            checker.bound.push(name.to_owned());
        }
    }
    match item {
        Item::Local => checker.visit_body(body),
        Item::Call => checker.call(declaration),
        Item::State if module.folder != "." => {
            checker.error(
                header.clone(),
                "State in a module",
                "Only the root module has state. Move this block there.",
            );
        }
        _ => checker.body(spec, body),
    }
}

/// The error for a first word that is neither bound nor the start of a reference.
pub fn unknown_name<'n>(name: &str, bound: impl Iterator<Item = &'n str>) -> Diagnostic {
    let detail = match name {
        "each" => "`each` is set only inside a block that has for_each. Add for_each, or remove this.".into(),
        "count" => "`count` is set only inside a block that has count. Add count, or remove this.".into(),
        _ if Item::referred_to_as(name).is_some() => format!("`{name}` is not a value by itself. Write {name}.NAME."),
        _ => {
            let names = bound.chain(Item::referable().map(|item| item.prefix())).chain(["path"]);
            let hint = nearest_or(name, names, &format!(" If it is text, write \"{name}\"."));
            format!("Nothing is called {name}.{hint}")
        }
    };
    Diagnostic::error("Unknown name", detail)
}

/// The declaration that a traversal such as `table.orders.name` starts at, if it starts at one.
pub fn referent<'m>(module: &'m Module, traversal: &Traversal) -> Option<Result<&'m Declaration>> {
    let item = Item::referred_to_as(traversal.expr.as_variable()?)?;
    match traversal.operators.first()?.value() {
        TraversalOperator::GetAttr(name) => Some(module.find(item, name)),
        _ => None,
    }
}

/// What a `dynamic` block's content calls its element.
pub fn iterator_name(dynamic: &Block) -> &str {
    let named = dynamic.body.get_attribute("iterator").and_then(|attribute| attribute.value.as_variable());
    named.map(Ident::as_str).or(dynamic.labels.first().map(|label| label.as_str())).unwrap_or_default()
}

struct Checker<'c> {
    module: &'c Module,
    file: &'c File,
    report: &'c Report,
    /// Names set by enclosing loops.
    bound: Vec<String>,
}

impl Checker<'_> {
    fn error(&self, span: Span, summary: &str, detail: impl Into<String>) {
        self.report.add(Diagnostic::error(summary, detail).at(span));
    }

    fn accept<T>(&self, result: Result<T>, span: impl FnOnce() -> Span) -> Option<T> {
        result.map_err(|error| self.report.add(error.at(span()))).ok()
    }

    fn body(&mut self, spec: &Spec, body: &Body) {
        body.attributes().for_each(|attribute| self.attribute(spec, attribute));
        for block in body.blocks() {
            if block.has_ident("dynamic") {
                self.dynamic(spec, block);
            } else if let Some(inner) = self.block_spec(spec, &block.ident, block) {
                self.accept(check_labels(inner, block), || self.file.header(block));
                self.body(inner, &block.body);
            }
        }
    }

    fn attribute(&mut self, spec: &Spec, attribute: &Attribute) {
        let name = attribute.key.as_str();
        if spec.attribute(name).is_none() {
            let hint = match spec.block(name) {
                Some(block) => format!(" It is a block: write {}.", block.usage()),
                None => nearest_or_all(name, &spec.attribute_names().collect::<Vec<_>>()),
            };
            let block = spec.variant.map_or(spec.name.to_owned(), |kind| format!("{} \"{kind}\"", spec.name));
            let detail = format!("This {block} block has no attribute \"{name}\".{hint}");
            self.error(self.file.span(&attribute.key), "Unknown attribute", detail);
        } else if !(spec.special.contains(&name) && NOT_EXPRESSIONS.contains(&name)) {
            self.visit_expr(&attribute.value);
        }
    }

    fn block_spec(&self, outer: &Spec, name: &str, block: &Block) -> Option<&'static Spec> {
        outer.block(name).or_else(|| {
            let hint = match outer.attribute(name) {
                Some(_) => format!(" It is an attribute: write {name} = …."),
                None => nearest_or_all(name, &outer.blocks.iter().map(|spec| spec.name).collect::<Vec<_>>()),
            };
            let detail = format!("This {} block cannot hold a \"{name}\" block.{hint}", outer.name);
            self.error(self.file.header(block), "Unknown block", detail);
            None
        })
    }

    fn dynamic(&mut self, outer: &Spec, block: &Block) {
        let header = || self.file.header(block);
        let Some(()) = self.accept(check_labels(&DYNAMIC, block), header) else { return };
        let Some(spec) = self.block_spec(outer, &block.labels[0], block) else { return };
        let body = &block.body;
        let contents: Vec<_> =
            body.blocks().filter(|inner| self.block_spec(&DYNAMIC, &inner.ident, inner).is_some()).collect();
        let problem = if !spec.dynamic {
            Some(format!("A {} block cannot be generated. Write it out.", spec.name))
        } else if !body.has_attribute("for_each") || contents.len() != 1 || contents[0].is_labeled() {
            Some("A dynamic block needs for_each and one `content { … }` block.".into())
        } else if body.get_attribute("iterator").is_some_and(|iterator| !iterator.value.is_variable()) {
            Some("`iterator` must be one word, with no quotes.".into())
        } else if !body.has_attribute("labels") {
            Some(format!("Each {} block needs a label. Add labels = [{}.key].", spec.name, iterator_name(block)))
        } else {
            None
        };
        if let Some(problem) = problem {
            self.error(header(), "Invalid dynamic block", problem);
        }
        self.bound.push(iterator_name(block).to_owned());
        body.attributes().for_each(|attribute| self.attribute(&DYNAMIC, attribute));
        contents.iter().for_each(|content| self.body(spec, &content.body));
        self.bound.pop();
    }

    fn call(&mut self, call: &Declaration) {
        self.visit_body(&call.body);
        for block in call.body.blocks() {
            self.block_spec(call.spec, &block.ident, block);
        }
        let Some(callee) = &call.callee else { return };
        for attribute in call.body.attributes().filter(|attribute| call.spec.attribute(&attribute.key).is_none()) {
            self.accept(callee.find(Item::Variable, &attribute.key), || self.file.span(&attribute.key));
        }
        for Declaration { name, body, .. } in callee.all(Item::Variable) {
            if !body.has_attribute("default") && !call.body.has_attribute(name) {
                let detail = format!("The module's variable \"{name}\" has no default. Add {name} = … to this block.");
                self.error(call.header.clone(), "Missing attribute", detail);
            }
        }
    }

    fn is_bound(&self, name: &str) -> bool {
        name == "path" || self.bound.iter().any(|bound| bound == name)
    }

    fn in_loop(&mut self, key: Option<&Decorated<Ident>>, value: &Decorated<Ident>, check: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        self.bound.extend(key.into_iter().chain([value]).map(|name| name.as_str().to_owned()));
        check(self);
        self.bound.truncate(outer);
    }
}

impl Visit for Checker<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Variable(name) if !self.is_bound(name) => {
                self.report
                    .add(unknown_name(name, self.bound.iter().map(String::as_str)).at(self.file.span(expression)));
            }
            _ => visit::visit_expr(self, expression),
        }
    }

    fn visit_traversal(&mut self, traversal: &Traversal) {
        let is_shadowed = traversal.expr.as_variable().is_some_and(|name| self.is_bound(name));
        match referent(self.module, traversal).filter(|_| !is_shadowed) {
            Some(found) => drop(self.accept(found, || self.file.span(traversal))),
            None => self.visit_expr(&traversal.expr),
        }
        traversal.operators.iter().for_each(|operator| self.visit_traversal_operator(operator));
    }

    fn visit_func_call(&mut self, call: &FuncCall) {
        self.accept(functions::find(&call.name), || self.file.span(call));
        self.visit_func_args(&call.args);
    }

    fn visit_for_expr(&mut self, each: &ForExpr) {
        self.visit_expr(&each.intro.collection_expr);
        self.in_loop(each.intro.key_var.as_ref(), &each.intro.value_var, |checker| {
            let parts = each.key_expr.iter().chain([&each.value_expr]).chain(each.cond.iter().map(|cond| &cond.expr));
            parts.for_each(|part| checker.visit_expr(part));
        });
    }

    fn visit_for_directive(&mut self, directive: &ForDirective) {
        let each = &directive.for_expr;
        self.visit_expr(&each.collection_expr);
        self.in_loop(each.key_var.as_ref(), &each.value_var, |checker| checker.visit_template(&each.template));
    }
}
