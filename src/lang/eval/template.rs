//! Quoted templates, heredocs and template files.
//!
//! A heredoc's literals are read again from the source. Definitions are stored, so the indent that `<<-` cuts must not
//! change with the parser's version.

use hcl_edit::Span as _;
use hcl_edit::template::{Directive, Element, HeredocTemplate, Strip, Template};

use super::{Eval, Evaluator, Failure, Reach, Scope, check_bytes};
use crate::lang::syntax::File;
use crate::lang::value::{Data, Entries, Value};

#[derive(Clone, Copy)]
enum Style {
    Quoted,
    /// Each line loses `indent` characters of leading white space.
    Lines {
        indent: usize,
    },
}

#[derive(Default)]
struct Rendered {
    text: String,
    sensitive: bool,
}

impl Evaluator {
    pub fn template_file(&self, name: &str, text: String, variables: &Entries) -> Eval {
        let file = File::new(name, text);
        let template = file.parse_template()?;
        let scope = Scope { evaluator: self, file: &file, reach: Reach::Template(variables), bindings: None };
        scope.render(&template, Style::Lines { indent: 0 })
    }
}

impl Scope<'_> {
    pub(super) fn quoted_template(&self, template: &Template) -> Eval {
        // `"${x}"` is x itself, whatever its type, unless x has a name in SQL.
        if let Some(Element::Interpolation(only)) = template.get(0).filter(|_| template.len() == 1) {
            let value = self.evaluate(&only.expr)?;
            return Ok(match (&value.data, value.interpolated()) {
                (Data::Resource(_), Err(_)) if value.has_unknowns() => return Err(Failure::Unknown),
                (Data::Resource(_), Ok(name)) => value.pass_mark(&name.into()),
                _ => value,
            });
        }
        self.render(template, Style::Quoted)
    }

    pub(super) fn heredoc(&self, heredoc: &HeredocTemplate) -> Eval {
        let body = heredoc.template.span().unwrap_or_default();
        let opening = self.file.text[..body.start].trim_end().strip_suffix(heredoc.delimiter.as_str());
        let mut indent = 0;
        if opening.is_some_and(|opening| opening.ends_with("<<-")) {
            let lines = self.file.text[body].lines().filter(|line| !line.trim().is_empty());
            indent = lines.map(leading_blanks).min().unwrap_or(0);
        }
        self.render(&heredoc.template, Style::Lines { indent })
    }

    fn render(&self, template: &Template, style: Style) -> Eval {
        let mut rendered = Rendered::default();
        self.append(template, style, (Strip::None, Strip::None), &mut rendered)?;
        self.evaluator.spend(rendered.text.len() / 16)?;
        Ok(Value::from(rendered.text).marked_if(rendered.sensitive))
    }

    /// `around` holds the `~` marks of the directives before and after the template.
    fn append(&self, template: &Template, style: Style, around: (Strip, Strip), out: &mut Rendered) -> Eval<()> {
        for (at, element) in template.iter().enumerate() {
            match element {
                Element::Literal(literal) => {
                    let before = at
                        .checked_sub(1)
                        .and_then(|at| template.get(at))
                        .map_or(around.0, |before| outer_marks(before).1);
                    let after = template.get(at + 1).map_or(around.1, |after| outer_marks(after).0);
                    let mut pieces = self.pieces(literal, style)?;
                    if let Some(first) = pieces.first_mut().filter(|_| before.strip_end()) {
                        *first = first.trim_start().to_owned();
                    }
                    if let Some(last) = pieces.last_mut().filter(|_| after.strip_start()) {
                        last.truncate(last.trim_end().len());
                    }
                    out.text.extend(pieces);
                }
                Element::Interpolation(part) => {
                    let text = self.operand(&part.expr, "A value in a template", &mut out.sensitive, |value| {
                        match &value.data {
                            Data::Resource(_) if value.has_unknowns() => Ok(None),
                            _ => value.interpolated().map(Some),
                        }
                    })?;
                    out.text.push_str(&text.ok_or(Failure::Unknown)?);
                }
                Element::Directive(directive) => self.directive(directive, style, out)?,
            }
            check_bytes(out.text.len())?;
        }
        Ok(())
    }

    fn directive(&self, directive: &Directive, style: Style, out: &mut Rendered) -> Eval<()> {
        match directive {
            Directive::If(choice) => {
                let (then, otherwise, end) = (&choice.if_expr, choice.else_expr.as_ref(), choice.endif_expr.strip);
                if self.operand(&then.cond_expr, "The condition", &mut out.sensitive, Value::boolean)? {
                    self.append(&then.template, style, (then.strip, otherwise.map_or(end, |it| it.strip)), out)?;
                } else if let Some(otherwise) = otherwise {
                    self.append(&otherwise.template, style, (otherwise.strip, end), out)?;
                }
            }
            Directive::For(repeat) => {
                let (each, around) = (&repeat.for_expr, (repeat.for_expr.strip, repeat.endfor_expr.strip));
                let names = (each.key_var.as_ref(), &each.value_var);
                let visit = |scope: &Scope| scope.append(&each.template, style, around, out);
                out.sensitive |= self.each_element(&each.collection_expr, names, visit)?;
            }
        }
        Ok(())
    }

    /// A literal's text. Outside quotes it comes in lines, because `~` strips no further than one.
    fn pieces(&self, literal: &hcl_edit::Spanned<String>, style: Style) -> Eval<Vec<String>> {
        let range = literal.span().unwrap_or_default();
        let source = &self.file.text[range.clone()];
        self.evaluator.spend(source.len() / 16)?;
        match style {
            Style::Quoted => Ok(vec![literal.to_string()]),
            Style::Lines { indent } => {
                let starts_line = self.file.text[..range.start].ends_with('\n');
                let lines = source.split_inclusive('\n').enumerate().map(|(at, line)| {
                    let cut = if at > 0 || starts_line { leading_blanks(line).min(indent) } else { 0 };
                    line[cut..].replace("$${", "${").replace("%%{", "%{")
                });
                Ok(lines.collect())
            }
        }
    }
}

fn leading_blanks(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The `~` marks of an element's first and last pair of braces.
fn outer_marks(element: &Element) -> (Strip, Strip) {
    match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(part) => (part.strip, part.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(repeat) => (repeat.for_expr.strip, repeat.endfor_expr.strip),
        },
    }
}
