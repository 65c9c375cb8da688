//! Expressions that name things instead of giving values: `depends_on`, `moved`, `removed` and `ignore_changes`.

use hcl_edit::expr::{Expression, TraversalOperator};

use super::failure::all;
use super::{Eval, Failure, Scope};
use crate::lang::decode::Fields;
use crate::lang::grammar::Item;
use crate::lang::module::Declaration;
use crate::lang::value::{Data, Value};
use crate::model::{Moved, Removed, Selector, Step};

impl Scope<'_> {
    /// The words and keys of a traversal, each with whether it was in brackets. Empty for anything else.
    fn parts(&self, expression: &Expression) -> Eval<Vec<(Value, bool)>> {
        let (first, operators) = match expression {
            Expression::Traversal(traversal) => (&traversal.expr, &traversal.operators[..]),
            other => (other, &[][..]),
        };
        let Some(first) = first.as_variable() else { return Ok(Vec::new()) };
        let mut parts = vec![(first.as_str().into(), false)];
        for operator in operators {
            let Some(key) = self.key(operator)?.filter(|key| !key.is_sensitive()) else { return Ok(Vec::new()) };
            parts.push((key, !matches!(operator.value(), TraversalOperator::GetAttr(_))));
        }
        Ok(parts)
    }

    /// `ignore_changes`, as a list of lists of words. `all` is one empty list.
    pub(super) fn attribute_paths(&self, expression: &Expression) -> Eval {
        let invalid = |at| {
            let detail = "Write ignore_changes = all, or a list such as [comment, column.age.default], with no quotes.";
            Failure::error("Invalid ignore_changes", detail).at(self.file.span(at))
        };
        if expression.as_variable().is_some_and(|word| word.as_str() == "all") {
            return Ok(Value::list([Value::list::<Value>([])]));
        }
        let paths =
            expression.as_array().ok_or_else(|| invalid(expression))?.iter().map(|path| match self.parts(path)? {
                parts if parts.is_empty() => Err(invalid(path)),
                parts => Ok(Value::list(parts.into_iter().map(|(word, _)| word))),
            });
        Ok(Value::list(all(paths)?))
    }

    /// The address in an attribute, from the root module.
    fn selector(&self, declaration: &Declaration, name: &str, modules: &[Step]) -> Eval<Selector> {
        let expression = declaration.attribute(name).ok_or_else(|| {
            Failure::error(
                "Missing attribute",
                format!("This {} block needs {name}. Add {name} = ….", declaration.spec.name),
            )
        })?;
        let written = |(part, in_brackets): (Value, bool)| match in_brackets {
            true => format!("[{}]", part.to_json_text()),
            false => format!(".{}", part.text().unwrap_or_default()),
        };
        let text: String = self.parts(expression)?.into_iter().map(written).collect();
        let selector: Selector = text.trim_start_matches('.').parse().map_err(|_| {
            let detail =
                "Write an address with no quotes, such as table.orders, table.orders.column.total or module.eu.";
            Failure::error("Invalid address", detail).at(self.file.span(expression))
        })?;
        Ok(Selector { modules: [modules, &selector.modules].concat(), ..selector })
    }

    pub(super) fn moved(&self, declaration: &Declaration, modules: &[Step]) -> Eval<Moved> {
        let (from, to) = (self.selector(declaration, "from", modules)?, self.selector(declaration, "to", modules)?);
        let noun = |selector: &Selector| match (&selector.resource, &selector.column) {
            (None, _) => "module",
            (Some((kind, _)), None) => kind.name(),
            (Some(_), Some(_)) => "column",
        };
        let site = self.declared_fields(declaration).site;
        let problem = if noun(&from) != noun(&to) {
            format!("A {} cannot become a {}. Name the same kind of thing at both ends.", noun(&from), noun(&to))
        } else if from.column.is_some() && (&from.modules, &from.resource) != (&to.modules, &to.resource) {
            "A column moves only within its table. Use the table's new address at both ends.".into()
        } else if from == to {
            "Both ends are the same. Put the old address in from and the new one in to.".into()
        } else {
            return Ok(Moved { from, to, site });
        };
        Err(Failure::error("Invalid move", problem))
    }

    pub(super) fn removed(&self, declaration: &Declaration, modules: &[Step]) -> Eval<Removed> {
        let fields = self.declared_fields(declaration);
        let setters: Vec<&Fields> =
            fields.single("lifecycle").into_iter().chain([&fields]).filter(|it| it.has("destroy")).collect();
        let from = self.selector(declaration, "from", modules)?;
        let [setter] = setters[..] else {
            let detail =
                "Say once what becomes of the data: destroy = true drops it, and destroy = false only forgets it.";
            return Err(Failure::error("Invalid removed block", detail));
        };
        let destroy = setter.get("destroy", Value::boolean).ok_or(Failure::Unknown)?;
        let mut site = fields.site.clone();
        site.attributes.extend(setter.site.attributes.clone());
        Ok(Removed { from, destroy, site })
    }

    pub(super) fn depends_on(&self, declaration: &Declaration) -> Eval<Vec<Selector>> {
        let listed = match declaration.attribute("depends_on") {
            None => return Ok(Vec::new()),
            Some(Expression::Array(items)) => items.iter().collect(),
            Some(whole) => vec![whole],
        };
        Ok(all(listed.into_iter().map(|item| self.dependency(item)))?.concat())
    }

    fn dependency(&self, expression: &Expression) -> Eval<Vec<Selector>> {
        let value = self.evaluate(expression)?;
        if let Expression::Traversal(traversal) = expression
            && let Some((instance, declaration)) = self.referent(traversal)?
        {
            let step = |key| Step { label: declaration.name.clone(), key };
            let mut modules = instance.path.clone();
            match (declaration.item, traversal.operators.get(1)) {
                (Item::Resource(kind), None) => {
                    return Ok(vec![Selector { modules, resource: Some((kind, step(None))), column: None }]);
                }
                (Item::Call, next) => {
                    let key = next
                        .filter(|_| declaration.is_repeated())
                        .map(|operator| self.key(operator))
                        .transpose()?
                        .flatten();
                    let key = self.evaluator.repetition(instance, declaration, key.as_ref())?.key;
                    modules.push(step(key));
                    return Ok(vec![Selector { modules, resource: None, column: None }]);
                }
                _ => {}
            }
        }
        let mut selectors = Vec::new();
        resources_in(&value, &mut selectors).map_err(|found| {
            let detail =
                format!("depends_on takes references such as table.orders or module.eu, with no quotes, not {found}.");
            Failure::error("Invalid value", detail).at(self.file.span(expression))
        })?;
        Ok(selectors)
    }
}

fn resources_in(value: &Value, found: &mut Vec<Selector>) -> Result<(), String> {
    match &value.data {
        Data::Null => {}
        Data::Resource(resource) => found.push(resource.address.clone().into()),
        _ => {
            for (_, element) in value.elements().map_err(|_| value.describe())? {
                resources_in(&element, found)?;
            }
        }
    }
    Ok(())
}
