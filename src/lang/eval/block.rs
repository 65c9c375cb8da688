//! Blocks: their attributes, and the blocks that `dynamic` generates.

use hcl_edit::structure::{Block, Body};

use super::{Eval, Failure, Scope};
use crate::lang::check::iterator_name;
use crate::lang::decode::Fields;
use crate::lang::grammar::{Spec, VALIDATION};
use crate::lang::module::Declaration;
use crate::lang::value::Value;
use crate::model::Span;

pub(super) const STEPS_PER_BLOCK: usize = 10;

impl Scope<'_> {
    pub(super) fn declared_fields(&self, declaration: &Declaration) -> Fields {
        self.fields(declaration.spec, declaration.name.clone(), declaration.header.clone(), &declaration.body)
    }

    /// Evaluates a block. What does not fit its `spec` is passed over, having been reported by `check`.
    pub(super) fn fields(&self, spec: &'static Spec, label: String, header: Span, body: &Body) -> Fields {
        let mut fields = Fields::new(spec, label, Some(header.clone()), self.evaluator.report.clone());
        for attribute in body.attributes() {
            let Some(name) = spec.attribute(&attribute.key) else { continue };
            let span = self.file.span(&attribute.value);
            if !spec.special.contains(&name) {
                fields.set(name, self.evaluator.settle(self.evaluate(&attribute.value), &span));
            }
            fields.site.attributes.push((name, span));
        }
        // A variable's validation runs later, once it has a value.
        for block in body.blocks().filter(|block| !block.has_ident(VALIDATION.name)) {
            let (header, label) = (self.file.header(block), block.labels.first().map_or("", |label| label.as_str()));
            let is_dynamic = block.has_ident("dynamic");
            let Some(inner) = spec.block(if is_dynamic { label } else { &block.ident }) else { continue };
            let generated = self.evaluator.spend(STEPS_PER_BLOCK).and_then(|()| match is_dynamic {
                true => self.generate(inner, block),
                false if block.labels.len() != inner.labels.len() => Err(Failure::Unknown),
                false => Ok(vec![self.fields(inner, label.to_owned(), header.clone(), &block.body)]),
            });
            fields.add_blocks(self.evaluator.settle(generated, &header));
        }
        if let Some(ignored) =
            body.get_attribute("ignore_changes").filter(|_| spec.attribute("ignore_changes").is_some())
        {
            fields.set("ignore_changes", self.evaluator.settle(self.attribute_paths(&ignored.value), &header));
        }
        fields
    }

    fn generate(&self, spec: &'static Spec, dynamic: &Block) -> Eval<Vec<Fields>> {
        let attribute =
            |name| dynamic.body.get_attribute(name).map(|attribute| &attribute.value).ok_or(Failure::Unknown);
        let (for_each, labels) = (attribute("for_each")?, attribute("labels")?);
        let content = dynamic.body.get_blocks("content").next().ok_or(Failure::Unknown)?;
        let elements = self.operand(for_each, "for_each", &mut false, Value::elements)?;
        self.evaluator.spend(STEPS_PER_BLOCK * elements.len())?;
        let generated = elements.into_iter().map(|(key, value)| {
            self.with(Some((iterator_name(dynamic), Value::map([("key", key), ("value", value)]))), |scope| {
                let label = scope.operand(labels, "labels", &mut false, |labels| match labels.items()?.as_slice() {
                    [label] if label.marked => Err("cannot be sensitive, since names are shown and stored".into()),
                    [label] => label.text().map_err(|problem| format!("has an element that {problem}")),
                    _ => Err("must have exactly one element".into()),
                })?;
                Ok(scope.fields(spec, label.to_string(), self.file.header(dynamic), &content.body))
            })
        });
        generated.collect()
    }
}
