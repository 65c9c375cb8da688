//! The built-in functions.

mod collection;
mod encoding;
mod file;
mod printf;
mod text;
mod time;

use std::ops::RangeInclusive;
use std::rc::Rc;

use hcl_edit::expr::FuncName;

use super::eval::{Eval, Evaluator, Failure, check_bytes, out_of_range};
use super::value::{Checked, Data, Number, Type, Value};
use crate::model::{Diagnostic, Result, nearest_or};

pub enum Function {
    Try,
    Can,
    Eager(Eager),
}

/// A function whose arguments are all evaluated first.
pub struct Eager {
    arity: RangeInclusive<usize>,
    reads: Reads,
    run: fn(&Call) -> Eval,
}

/// How far a function looks into its arguments, which settles what it costs and when its result is sensitive.
#[derive(PartialEq)]
enum Reads {
    /// One element at most.
    One,
    /// The elements are moved but not read, so each keeps its own mark.
    Shape,
    Content,
}

const fn function(arity: RangeInclusive<usize>, reads: Reads, run: fn(&Call) -> Eval) -> Function {
    Function::Eager(Eager { arity, reads, run })
}

const MANY: usize = usize::MAX;

use Reads::{Content, One, Shape};

#[rustfmt::skip]
pub static FUNCTIONS: &[(&str, Function)] = &[
    ("abs", function(1..=1, Content, |call| call.number(0).map(|n| n.max(n.negated()).into()))),
    ("alltrue", function(1..=1, Content, |call| Ok(collection::flags(call)?.iter().all(|flag| *flag).into()))),
    ("anytrue", function(1..=1, Content, |call| Ok(collection::flags(call)?.contains(&true).into()))),
    ("base64decode", function(1..=1, Content, encoding::base64decode)),
    ("base64encode", function(1..=1, Content, encoding::base64encode)),
    ("basename", function(1..=1, Content, file::basename)),
    ("can", Function::Can),
    ("ceil", function(1..=1, Content, |call| exact(call.number(0)?.negated().floor().map(Number::negated)))),
    ("coalesce", function(1..=MANY, Shape, collection::coalesce)),
    ("compact", function(1..=1, Content, collection::compact)),
    ("concat", function(1..=MANY, Shape, collection::concat)),
    ("contains", function(2..=2, Content, collection::contains)),
    ("csvdecode", function(1..=1, Content, encoding::csvdecode)),
    ("distinct", function(1..=1, Content, collection::distinct)),
    ("element", function(2..=2, One, collection::element)),
    ("endswith", function(2..=2, Content, |call| Ok(call.text(0)?.ends_with(&*call.text(1)?).into()))),
    ("file", function(1..=1, Content, |call| file::read(call).map(Value::from))),
    ("fileexists", function(1..=1, Content, file::fileexists)),
    ("fileset", function(2..=2, Content, file::fileset)),
    ("flatten", function(1..=1, Shape, collection::flatten)),
    ("floor", function(1..=1, Content, |call| exact(call.number(0)?.floor()))),
    ("format", function(1..=MANY, Content, printf::format)),
    ("formatdate", function(2..=2, Content, time::formatdate)),
    ("formatlist", function(1..=MANY, Content, printf::formatlist)),
    ("join", function(2..=MANY, Content, text::join)),
    ("jsondecode", function(1..=1, Content, |call| call.argument(0, |json| Value::from_json_text(&json.text()?)))),
    ("jsonencode", function(1..=1, Content, |call| Ok(call.arguments[0].to_json_text().into()))),
    ("keys", function(1..=1, Shape, |call| Ok(Value::list(call.argument(0, Value::entries)?.into_keys())))),
    ("length", function(1..=1, One, collection::length)),
    ("lookup", function(2..=3, One, collection::lookup)),
    ("lower", function(1..=1, Content, |call| Ok(call.text(0)?.to_lowercase().into()))),
    ("max", function(1..=MANY, Content, |call| Ok(call.each(Value::number)?.into_iter().max().into()))),
    ("md5", function(1..=1, Content, encoding::hash::<md5::Md5>)),
    ("merge", function(0..=MANY, Shape, collection::merge)),
    ("min", function(1..=MANY, Content, |call| Ok(call.each(Value::number)?.into_iter().min().into()))),
    ("nonsensitive", function(1..=1, Content, |call| Ok(call.arguments[0].unmarked()))),
    ("one", function(1..=1, Shape, collection::one)),
    ("range", function(1..=3, Content, collection::range)),
    ("regex", function(2..=2, Content, text::regex)),
    ("regexall", function(2..=2, Content, text::regexall)),
    ("replace", function(3..=3, Content, text::replace)),
    ("reverse", function(1..=1, Shape, |call| Ok(Value::list(call.items(0)?.into_iter().rev())))),
    ("sensitive", function(1..=1, Shape, sensitive)),
    ("setproduct", function(2..=MANY, Shape, collection::setproduct)),
    ("setsubtract", function(2..=2, Content, collection::setsubtract)),
    ("setunion", function(1..=MANY, Content, |call| Ok(Value::set(call.each(Value::items)?.concat())))),
    ("sha256", function(1..=1, Content, encoding::hash::<sha2::Sha256>)),
    ("slice", function(3..=3, Shape, collection::slice)),
    ("sort", function(1..=1, Content, collection::sort)),
    ("split", function(2..=2, Content, text::split)),
    ("startswith", function(2..=2, Content, |call| Ok(call.text(0)?.starts_with(&*call.text(1)?).into()))),
    ("strcontains", function(2..=2, Content, |call| Ok(call.text(0)?.contains(&*call.text(1)?).into()))),
    ("substr", function(3..=3, Content, text::substr)),
    ("sum", function(1..=1, Content, |call| exact(call.list_of(0, Value::number)?.into_iter().try_fold(Number::ZERO, Number::plus)))),
    ("templatefile", function(2..=2, Shape, file::templatefile)),
    ("timeadd", function(2..=2, Content, time::timeadd)),
    ("timestamp", function(0..=0, Content, time::timestamp)),
    ("tobool", function(1..=1, Content, |call| call.convert(Type::Bool))),
    ("tolist", function(1..=1, Shape, |call| call.convert(Type::List(Box::new(Type::Any))))),
    ("tomap", function(1..=1, Shape, |call| call.convert(Type::Map(Box::new(Type::Any))))),
    ("tonumber", function(1..=1, Content, |call| call.convert(Type::Number))),
    ("toset", function(1..=1, Content, |call| call.convert(Type::Set(Box::new(Type::Any))))),
    ("tostring", function(1..=1, Content, |call| call.convert(Type::String))),
    ("trimprefix", function(2..=2, Content, |call| text::trim(call, |text, prefix| text.strip_prefix(prefix)))),
    ("trimspace", function(1..=1, Content, |call| Ok(call.text(0)?.trim().into()))),
    ("trimsuffix", function(2..=2, Content, |call| text::trim(call, |text, suffix| text.strip_suffix(suffix)))),
    ("try", Function::Try),
    ("upper", function(1..=1, Content, |call| Ok(call.text(0)?.to_uppercase().into()))),
    ("urlencode", function(1..=1, Content, encoding::urlencode)),
    ("values", function(1..=1, Shape, |call| Ok(Value::list(call.argument(0, Value::entries)?.into_values())))),
    ("yamldecode", function(1..=1, Content, encoding::yamldecode)),
    ("zipmap", function(2..=2, Shape, collection::zipmap)),
];

pub fn find(name: &FuncName) -> Result<(&'static str, &'static Function)> {
    let word = name.name.as_str();
    match FUNCTIONS.binary_search_by_key(&word, |(name, _)| name) {
        Ok(at) if !name.is_namespaced() => Ok((FUNCTIONS[at].0, &FUNCTIONS[at].1)),
        _ => {
            let namespace: String = name.namespace.iter().map(|part| format!("{}::", part.as_str())).collect();
            let hint = nearest_or(word, FUNCTIONS.iter().map(|(name, _)| name), " If this is SQL, put it in quotes.");
            Err(Diagnostic::error("Unknown function", format!("There is no function {namespace}{word}.{hint}")))
        }
    }
}

impl Eager {
    pub fn call(&self, evaluator: &Evaluator, name: &'static str, arguments: &[Value]) -> Eval {
        if !self.arity.contains(&arguments.len()) {
            let wanted = match (*self.arity.start(), *self.arity.end()) {
                (least, MANY) => format!("at least {least}"),
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            let detail = format!("{name} was given {} arguments, but takes {wanted}.", arguments.len());
            return Err(Failure::error("Wrong number of arguments", detail));
        }
        if arguments.iter().any(|argument| self.reads == Content && argument.has_unknowns()) {
            return Err(Failure::Unknown);
        }
        let bytes = arguments.iter().map(Value::bytes).sum();
        if self.reads != One {
            check_bytes(bytes)?;
            let cost = if self.reads == Content {
                bytes / 256
            } else {
                arguments.iter().map(top_level_cost).sum::<usize>() / 8
            };
            evaluator.spend(cost)?;
        }
        let sensitive = arguments.iter().any(|it| if self.reads == Content { it.is_sensitive() } else { it.marked });
        let value = (self.run)(&Call { evaluator, name, arguments }).map_err(|failure| match failure {
            Failure::Error(_) if sensitive => Failure::error(
                "Invalid function call",
                format!("{name} failed, and the reason could show a sensitive value. Check its arguments."),
            ),
            failure => failure,
        })?;
        if self.reads != One {
            evaluator.spend(top_level_cost(&value))?;
        }
        Ok(value.marked_if(sensitive && name != "nonsensitive"))
    }
}

/// The steps to build a value whose elements exist already.
fn top_level_cost(value: &Value) -> usize {
    value.count().unwrap_or(value.bytes() / 16)
}

fn exact(number: Option<Number>) -> Eval {
    number.map(Value::from).ok_or_else(out_of_range)
}

fn sensitive(call: &Call) -> Eval {
    let value = call.arguments[0].clone().marked_if(true);
    call.evaluator.report.hide(&value);
    Ok(value)
}

struct Call<'c> {
    evaluator: &'c Evaluator,
    name: &'static str,
    arguments: &'c [Value],
}

impl Call<'_> {
    /// `problem` completes "Argument 1 of NAME …".
    fn invalid(&self, at: usize, problem: impl std::fmt::Display) -> Failure {
        Failure::error("Invalid function call", format!("Argument {} of {} {problem}.", at + 1, self.name))
    }

    fn argument<T>(&self, at: usize, convert: impl FnOnce(&Value) -> Checked<T>) -> Eval<T> {
        convert(&self.arguments[at]).map_err(|problem| self.invalid(at, problem))
    }

    fn each<T>(&self, convert: impl Fn(&Value) -> Checked<T>) -> Eval<Vec<T>> {
        (0..self.arguments.len()).map(|at| self.argument(at, &convert)).collect()
    }

    fn text(&self, at: usize) -> Eval<Rc<str>> {
        self.argument(at, Value::text)
    }

    fn number(&self, at: usize) -> Eval<Number> {
        self.argument(at, Value::number)
    }

    fn items(&self, at: usize) -> Eval<Vec<Value>> {
        self.argument(at, Value::items)
    }

    fn list_of<T>(&self, at: usize, convert: impl Fn(&Value) -> Checked<T>) -> Eval<Vec<T>> {
        self.argument(at, |list| list.list_of(convert))
    }

    fn convert(&self, to: Type) -> Eval {
        self.argument(0, |value| to.convert(value))
    }
}

/// Builds a list, and stops as soon as it is too large.
fn bounded_list(items: impl Iterator<Item = Eval>) -> Eval {
    let mut bytes = 0;
    let checked = items.map(|item| {
        let item = item?;
        bytes += item.bytes();
        check_bytes(bytes).map(|()| item)
    });
    checked.collect::<Eval<Vec<_>>>().map(Value::list)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || matches!(&value.data, Data::Text(text) if text.is_empty())
}
