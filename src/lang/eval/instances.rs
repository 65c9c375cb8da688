//! The instances of a resource or a module call, under `count` and `for_each`.

use std::rc::Rc;

use super::block::STEPS_PER_BLOCK;
use super::failure::all;
use super::reference::element;
use super::{Aspect, Caller, Eval, Evaluator, Failure, Instance};
use crate::lang::decode;
use crate::lang::grammar::Item;
use crate::lang::module::Declaration;
use crate::lang::value::{Checked, Data, Value};
use crate::model::{Address, Key, Kind, Step};

const MAX_COUNT: u64 = 100_000;
const STEPS_PER_INSTANCE: usize = 100;

/// One instance of a block: its key, and the `each` or `count` that it sees.
#[derive(Default)]
pub(super) struct Repetition {
    pub key: Option<Key>,
    pub binding: Option<(&'static str, Value)>,
}

impl Repetition {
    fn new(is_counted: bool, key: Value, value: Value) -> Option<Self> {
        Some(match is_counted {
            true => Self {
                key: Some(Key::Index(key.natural().ok()?)),
                binding: Some(("count", Value::map([("index", value)]))),
            },
            false => {
                let name = key.text().ok()?;
                let each = Value::map([("key", name.clone().into()), ("value", value)]);
                Self { key: Some(Key::Name(name.to_string())), binding: Some(("each", each)) }
            }
        })
    }
}

impl Evaluator {
    /// A list of indexes for `count`, a map for `for_each`, and otherwise null.
    fn repeated_over(&self, instance: &Rc<Instance>, declaration: &Declaration) -> Eval {
        self.memoised(instance, declaration, Aspect::Repetitions, || {
            let scope = self.scope(instance, declaration);
            let (expression, role, convert): (_, _, fn(&Value) -> Checked<Value>) =
                match (declaration.attribute("count"), declaration.attribute("for_each")) {
                    (None, None) => return self.spend(STEPS_PER_INSTANCE).map(|()| Value::NULL),
                    (Some(count), None) => (count, "count", indexes),
                    (None, Some(for_each)) => (for_each, "for_each", keyed),
                    _ => {
                        return Err(Failure::error(
                            "Conflicting attributes",
                            "A block takes count or for_each, not both. Remove one.",
                        ));
                    }
                };
            let repeated = scope.operand(expression, role, &mut false, |value| match value.marked {
                true => {
                    Err("cannot be sensitive, since keys are shown and stored. If it is no secret, use nonsensitive()"
                        .into())
                }
                false => convert(value),
            })?;
            self.spend(STEPS_PER_INSTANCE * repeated.count().unwrap_or(0))?;
            Ok(repeated)
        })
    }

    pub(super) fn repetitions(&self, instance: &Rc<Instance>, declaration: &Declaration) -> Eval<Vec<Repetition>> {
        let repeated = self.repeated_over(instance, declaration)?;
        let Ok(elements) = repeated.elements() else { return Ok(vec![Repetition::default()]) };
        let is_counted = matches!(repeated.data, Data::List(_));
        Ok(elements.into_iter().filter_map(|(key, value)| Repetition::new(is_counted, key, value)).collect())
    }

    pub(super) fn repetition(
        &self,
        instance: &Rc<Instance>,
        declaration: &Declaration,
        key: Option<&Value>,
    ) -> Eval<Repetition> {
        let repeated = self.repeated_over(instance, declaration)?;
        let Some(key) = key else { return Ok(Repetition::default()) };
        let value = element(&repeated, key)?.marked_if(key.marked);
        Repetition::new(matches!(repeated.data, Data::List(_)), key.clone(), value).ok_or(Failure::Unknown)
    }

    /// One value for each instance: alone, in a list for `count`, or in a map for `for_each`.
    fn for_instances(
        &self,
        instance: &Rc<Instance>,
        declaration: &Declaration,
        value: impl FnMut(Repetition) -> Eval,
    ) -> Eval {
        let mut values = all(self.repetitions(instance, declaration)?.into_iter().map(value))?;
        Ok(match self.repeated_over(instance, declaration)?.data {
            Data::Map(map) => Value::map(map.items.keys().cloned().zip(values)),
            Data::List(_) => Value::list(values),
            _ => values.remove(0),
        })
    }

    pub(super) fn resource(&self, instance: &Rc<Instance>, declaration: &Declaration, kind: Kind) -> Eval {
        self.for_instances(instance, declaration, |Repetition { key, binding }| {
            let is_one_of_many = key.is_some() || !instance.path.is_empty();
            let address =
                Address { modules: instance.path.clone(), kind, step: Step { label: declaration.name.clone(), key } };
            let resource = self.report.about(is_one_of_many.then(|| address.to_string()), || {
                let fields =
                    self.scope(instance, declaration).with(binding, |scope| scope.declared_fields(declaration));
                Rc::new(decode::resource(address, &fields))
            });
            self.resources.borrow_mut().push(resource.clone());
            Ok(resource.into())
        })
    }

    pub(super) fn callee(
        &self,
        instance: &Rc<Instance>,
        call: &Declaration,
        repetition: Repetition,
    ) -> Eval<Rc<Instance>> {
        let module = call.callee.clone().ok_or(Failure::Unknown)?;
        let mut instances = self.instances.borrow_mut();
        let identity = (instance.node(call, Aspect::Value), repetition.key.clone());
        let id = self.calls.borrow().get(&identity).copied().unwrap_or(instances.len());
        if id == instances.len() {
            let path = [&instance.path[..], &[Step { label: call.name.clone(), key: repetition.key }]].concat();
            let caller = Caller { instance: instance.clone(), declaration: call.id, repetition: repetition.binding };
            // Long paths make everything in the module cost more.
            self.spend(STEPS_PER_BLOCK * path.len())?;
            instances.push(Rc::new(Instance { id, module, path, caller: Some(caller) }));
            self.calls.borrow_mut().insert(identity, id);
        }
        Ok(instances[id].clone())
    }

    pub(super) fn all_outputs(&self, instance: &Rc<Instance>, call: &Declaration) -> Eval {
        self.for_instances(instance, call, |repetition| {
            let callee = self.callee(instance, call, repetition)?;
            let outputs = callee
                .module
                .all(Item::Output)
                .map(|output| Ok((output.name.as_str(), self.value_of(&callee, output)?)));
            Ok(Value::map(all(outputs)?))
        })
    }
}

fn indexes(count: &Value) -> Checked<Value> {
    match count.natural()? {
        count @ ..=MAX_COUNT => Ok(Value::list(0..count as usize)),
        _ => Err(format!("must be at most {MAX_COUNT}")),
    }
}

fn keyed(for_each: &Value) -> Checked<Value> {
    match &for_each.data {
        Data::Map(_) => Ok(for_each.clone()),
        Data::Set(set) => {
            let entry = |item: &Value| match &item.data {
                Data::Text(key) => Ok((key.clone(), item.clone())),
                _ => Err(format!("must be a set of strings, but holds {}", item.describe())),
            };
            Ok(Value::map(set.items.iter().map(entry).collect::<Checked<Vec<_>>>()?))
        }
        Data::List(_) => Err(for_each.mismatch("a map or a set of strings") + ". Wrap it in toset()"),
        _ => Err(for_each.mismatch("a map or a set of strings")),
    }
}
