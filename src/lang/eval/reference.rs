//! Names, attributes, indexes and splats.

use std::rc::Rc;

use hcl_edit::Decorated;
use hcl_edit::expr::{Traversal, TraversalOperator};

use super::failure::all;
use super::{Eval, Failure, Instance, Reach, Scope};
use crate::lang::check::{referent, unknown_name};
use crate::lang::grammar::Item;
use crate::lang::module::Declaration;
use crate::lang::value::{Data, Number, Value};
use crate::model::{Diagnostic, did_you_mean};

type Operators = [Decorated<TraversalOperator>];

impl Scope<'_> {
    fn bound(&self, name: &str) -> Option<&Value> {
        self.bindings().find(|binding| binding.name == name).map(|binding| &binding.value)
    }

    pub(super) fn named(&self, name: &str) -> Eval {
        if let Some(value) = self.bound(name) {
            return Ok(value.clone());
        }
        let error = match self.reach {
            Reach::Module(instance) if name == "path" => {
                let paths =
                    [("module", &*instance.module.folder), ("root", "."), ("cwd", &self.evaluator.starting_dir)];
                return Ok(Value::map(paths.map(|(name, path)| (name, path.into()))));
            }
            Reach::Module(_) => {
                let mut bound: Vec<_> = self.bindings().map(|binding| binding.name).collect();
                bound.reverse();
                unknown_name(name, bound.into_iter())
            }
            Reach::Template(variables) => match variables.get(name) {
                Some(value) => return Ok(value.clone()),
                None => {
                    let hint = did_you_mean(name, variables.keys());
                    Diagnostic::error(
                        "Unknown name",
                        format!("A template sees only the variables passed to it, and {name} is not one.{hint}"),
                    )
                }
            },
            // The word is not repeated: it may be a password that lacks its quotes.
            Reach::Constants => Diagnostic::error(
                "Not a constant",
                "A variable's value cannot refer to anything. Put text in double quotes.",
            ),
        };
        Err(error.into())
    }

    /// The declaration that a traversal starts at, if it starts at one.
    pub(super) fn referent(&self, traversal: &Traversal) -> Eval<Option<(&Rc<Instance>, &Declaration)>> {
        match self.reach {
            Reach::Module(instance) if traversal.expr.as_variable().is_some_and(|name| self.bound(name).is_none()) => {
                Ok(referent(&instance.module, traversal).transpose()?.map(|declaration| (instance, declaration)))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn traversal(&self, traversal: &Traversal) -> Eval {
        let Some((instance, declaration)) = self.referent(traversal)? else {
            return self.follow(self.evaluate(&traversal.expr)?, &traversal.operators);
        };
        let operators = &traversal.operators[1..];
        if declaration.item == Item::Call
            && let Some((output, rest)) = self.one_output(instance, declaration, operators)?
        {
            return self.follow(output, rest);
        }
        self.follow(self.evaluator.value_of(instance, declaration)?, operators)
    }

    /// Computes only the output that is named, so that two modules can each use an output of the other.
    fn one_output<'o>(
        &self,
        instance: &Rc<Instance>,
        call: &Declaration,
        operators: &'o Operators,
    ) -> Eval<Option<(Value, &'o Operators)>> {
        let Some((keys, [output, rest @ ..])) = operators.split_at_checked(call.is_repeated().into()) else {
            return Ok(None);
        };
        let TraversalOperator::GetAttr(name) = output.value() else { return Ok(None) };
        let key = match keys.first().map(|operator| self.key(operator)).transpose()? {
            Some(None) => return Ok(None),
            key => key.flatten(),
        };
        let output = call.callee.as_ref().ok_or(Failure::Unknown)?.find(Item::Output, name)?;
        let repetition = self.evaluator.repetition(instance, call, key.as_ref())?;
        let callee = self.evaluator.callee(instance, call, repetition)?;
        Ok(Some((self.evaluator.value_of(&callee, output)?.marked_if(key.is_some_and(|key| key.marked)), rest)))
    }

    /// `None` for a splat.
    pub(super) fn key(&self, operator: &TraversalOperator) -> Eval<Option<Value>> {
        Ok(match operator {
            TraversalOperator::GetAttr(name) => Some(name.as_str().into()),
            TraversalOperator::Index(key) => Some(self.evaluate(key)?),
            TraversalOperator::LegacyIndex(at) => Some(Number::from(i128::from(*at.value())).into()),
            TraversalOperator::AttrSplat(_) | TraversalOperator::FullSplat(_) => None,
        })
    }

    fn follow(&self, mut value: Value, mut operators: &Operators) -> Eval {
        while let [operator, rest @ ..] = operators {
            operators = rest;
            if let Some(key) = self.key(operator)? {
                value = element(&value, &key)?;
                continue;
            }
            // `[*]` takes in all that follows, and `.*` only attributes.
            let takes = |next: &&Decorated<TraversalOperator>| {
                matches!(operator.value(), TraversalOperator::FullSplat(_))
                    || matches!(next.value(), TraversalOperator::GetAttr(_))
            };
            let inner;
            (inner, operators) = rest.split_at(rest.iter().take_while(takes).count());
            let items =
                value.items().unwrap_or_else(|_| if value.is_null() { Vec::new() } else { vec![value.clone()] });
            let followed = items.into_iter().map(|item| self.evaluator.nested(|| self.follow(item, inner)));
            value = Value::list(all(followed)?).marked_if(value.marked);
        }
        Ok(value)
    }
}

pub fn element(container: &Value, key: &Value) -> Eval {
    let invalid = |detail: String| Failure::error("No such element", detail);
    let shown = |key_text: &str| if key.marked { "(sensitive)".to_owned() } else { format!("\"{key_text}\"") };
    let in_map = |map: &Value, what: &str| {
        let Data::Map(map) = &map.data else { return Err(Failure::Unknown) };
        let name = key.text().map_err(|problem| invalid(format!("A key {problem}.")))?;
        map.items.get(&name).cloned().ok_or_else(|| {
            // `try` may ask often, so a large map gets no hint.
            let hint = match did_you_mean(&name, map.items.keys().take(200)) {
                _ if key.marked || container.marked => String::new(),
                hint if hint.is_empty() && (1..=20).contains(&map.items.len()) => {
                    format!(" It has: {}.", map.items.keys().cloned().collect::<Vec<_>>().join(", "))
                }
                hint => hint,
            };
            invalid(format!("This {what} {}.{hint}", shown(&name)))
        })
    };
    let found = match &container.data {
        Data::Map(_) => in_map(container, "map has no key")?,
        Data::Resource(resource) => in_map(
            resource.attributes().ok_or(Failure::Unknown)?,
            &format!("{} has no readable attribute", resource.address.kind.name()),
        )?,
        Data::List(list) => {
            let at = key.natural().map_err(|problem| {
                invalid(format!("This is a list, so its index {problem}. To read every element, write [*]."))
            })?;
            list.items.get(at as usize).cloned().ok_or_else(|| {
                invalid(format!("The index is past the end of a list of {}. Indexes start at 0.", list.items.len()))
            })?
        }
        Data::Set(_) => return Err(invalid("A set has no keys or indexes. Convert it with tolist().".into())),
        _ => return Err(invalid(format!("This is {}, which has no attributes or elements.", container.describe()))),
    };
    Ok(found.marked_if(container.marked || key.marked))
}
