//! Literals, operators, conditionals, loops and calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use hcl_edit::expr::{BinaryOp, BinaryOperator, Expression, ForExpr, FuncCall, Object, ObjectKey, UnaryOperator};
use hcl_edit::structure::Body;
use hcl_edit::{Decorated, Ident};

use super::failure::all;
use super::{Eval, Failure, Reach, Scope, bounded, check_bytes, out_of_range};
use crate::lang::functions::{self, Function};
use crate::lang::value::{Checked, Number, Value};
use crate::model::Diagnostic;

impl Scope<'_> {
    pub(super) fn evaluate(&self, expression: &Expression) -> Eval {
        let result = self.evaluator.nested(|| self.compute(expression)).and_then(bounded);
        result.map_err(|failure| failure.at(self.file.span(expression)))
    }

    /// Null if the attribute is not there.
    pub(super) fn attribute(&self, body: &Body, name: &str) -> Eval {
        body.get_attribute(name).map_or(Ok(Value::NULL), |attribute| self.evaluate(&attribute.value))
    }

    /// Evaluates and converts. Whether the value was sensitive is added to `sensitive`.
    pub(super) fn operand<T>(
        &self,
        expression: &Expression,
        role: &str,
        sensitive: &mut bool,
        convert: impl FnOnce(&Value) -> Checked<T>,
    ) -> Eval<T> {
        let value = self.evaluate(expression)?;
        *sensitive |= value.marked;
        convert(&value).map_err(|problem| {
            Failure::error("Invalid value", format!("{role} {problem}.")).at(self.file.span(expression))
        })
    }

    fn compute(&self, expression: &Expression) -> Eval {
        let mut sensitive = false;
        let value = match expression {
            Expression::Null(_) => Value::NULL,
            Expression::Bool(flag) => (*flag.value()).into(),
            Expression::String(text) => {
                self.evaluator.spend(text.len() / 64)?;
                text.as_str().into()
            }
            Expression::Number(number) => {
                let written = number.as_repr().map_or("", |text| &**text);
                // Spaces, line breaks and comments may follow a minus sign.
                let digits = written.rsplit([' ', '\t', '\n', '/']).next().unwrap_or(written);
                let size = Number::parse(digits.trim_start_matches('-'));
                size.map(|size| if written.starts_with('-') { size.negated() } else { size })
                    .ok_or_else(out_of_range)?
                    .into()
            }
            Expression::Array(items) => Value::list(all(items.iter().map(|item| self.evaluate(item)))?),
            Expression::Object(object) => self.object(object)?,
            Expression::StringTemplate(template) => self.quoted_template(template)?,
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc)?,
            Expression::Parenthesis(inner) => self.evaluate(inner.inner())?,
            Expression::Variable(name) => self.named(name)?,
            Expression::Traversal(traversal) => self.traversal(traversal)?,
            Expression::FuncCall(call) => self.call(call)?,
            Expression::ForExpr(each) => self.for_expression(each)?,
            Expression::BinaryOp(operation) => self.binary(operation)?,
            Expression::Conditional(choice) => {
                let condition = self.operand(&choice.cond_expr, "The condition", &mut sensitive, Value::boolean)?;
                self.evaluate(if condition { &choice.true_expr } else { &choice.false_expr })?
            }
            Expression::UnaryOp(operation) => match operation.operator.value() {
                UnaryOperator::Neg => {
                    self.operand(&operation.expr, "What follows -", &mut sensitive, Value::number)?.negated().into()
                }
                UnaryOperator::Not => {
                    (!self.operand(&operation.expr, "What follows !", &mut sensitive, Value::boolean)?).into()
                }
            },
        };
        Ok(value.marked_if(sensitive))
    }

    fn object(&self, object: &Object) -> Eval {
        let mut sensitive = false;
        let entries = all(object.iter().map(|(key, value)| {
            let key = match key {
                ObjectKey::Ident(name) => name.as_str().into(),
                ObjectKey::Expression(key) => self.operand(key, "A key", &mut sensitive, Value::text)?,
            };
            Ok((key, self.evaluate(value.expr())?))
        }))?;
        Ok(Value::map(entries).marked_if(sensitive))
    }

    fn binary(&self, operation: &BinaryOp) -> Eval {
        use BinaryOperator::*;
        let (operator, sides) = (*operation.operator.value(), [&operation.lhs_expr, &operation.rhs_expr]);
        let mut sensitive = false;
        let value: Value = match operator {
            And | Or => {
                let mut side = |side| self.operand(side, "Each side of && and ||", &mut sensitive, Value::boolean);
                let left = side(sides[0])?;
                if left == (operator == Or) { left } else { side(sides[1])? }.into()
            }
            Eq | NotEq => {
                let values = all(sides.into_iter().map(|side| self.evaluate(side)))?;
                self.evaluator.spend(values[0].bytes().min(values[1].bytes()) / 64)?;
                // Whether a collection is null tells nothing of the secrets in it.
                let with_null = values.iter().any(Value::is_null);
                sensitive = values.iter().any(|value| if with_null { value.marked } else { value.is_sensitive() });
                ((values[0] == values[1]) == (operator == Eq)).into()
            }
            _ => {
                let role = if operator == Plus {
                    "To join strings, write \"${a}${b}\". Each side of +"
                } else {
                    "This operand"
                };
                let numbers =
                    all(sides.into_iter().map(|side| self.operand(side, role, &mut sensitive, Value::number)))?;
                arithmetic(operator, numbers[0], numbers[1])?
            }
        };
        Ok(value.marked_if(sensitive))
    }

    /// Runs `visit` for each element of a collection, and says whether the collection itself is sensitive.
    pub(super) fn each_element(
        &self,
        collection: &Expression,
        (key_name, value_name): (Option<&Decorated<Ident>>, &Decorated<Ident>),
        mut visit: impl FnMut(&Scope) -> Eval<()>,
    ) -> Eval<bool> {
        let mut sensitive = false;
        let elements = self.operand(collection, "What follows `in`", &mut sensitive, Value::elements)?;
        self.evaluator.spend(elements.len())?;
        for (key, value) in elements {
            let key = key_name.map(|name| (name.as_str(), key));
            self.with(key, |scope| scope.with(Some((value_name, value)), &mut visit))?;
        }
        Ok(sensitive)
    }

    fn for_expression(&self, each: &ForExpr) -> Eval {
        let (mut items, mut groups) = (Vec::new(), BTreeMap::<Rc<str>, Vec<Value>>::new());
        let (mut sensitive, mut bytes) = (false, 0);
        let names = (each.intro.key_var.as_ref(), &each.intro.value_var);
        let from_secret = self.each_element(&each.intro.collection_expr, names, |scope| {
            if let Some(filter) = &each.cond
                && !scope.operand(&filter.expr, "What follows `if`", &mut sensitive, Value::boolean)?
            {
                return Ok(());
            }
            let value = scope.evaluate(&each.value_expr)?;
            bytes += value.bytes();
            check_bytes(bytes)?;
            let Some(key_expression) = &each.key_expr else {
                items.push(value);
                return Ok(());
            };
            let key = scope.operand(key_expression, "A key", &mut sensitive, Value::text)?;
            let group = groups.entry(key.clone()).or_default();
            if !each.grouping && !group.is_empty() {
                let key = if sensitive { "(sensitive)" } else { &key };
                let detail = format!(
                    "Two elements have the key \"{key}\". Make keys unique, or group with `...` after the value."
                );
                return Err(Failure::error("Duplicate key", detail).at(self.file.span(key_expression)));
            }
            group.push(value);
            Ok(())
        })?;
        let collapse = |mut group: Vec<Value>| if each.grouping { Value::list(group) } else { group.remove(0) };
        let value = match each.key_expr {
            Some(_) => Value::map(groups.into_iter().map(|(key, group)| (key, collapse(group)))),
            None => Value::list(items),
        };
        Ok(value.marked_if(sensitive || from_secret))
    }

    fn call(&self, call: &FuncCall) -> Eval {
        if matches!(self.reach, Reach::Constants) {
            return Err(Diagnostic::error(
                "Not a constant",
                "A variable's value cannot call functions. Compute it in `locals`.",
            )
            .into());
        }
        let (name, function) = functions::find(&call.name)?;
        let mut results = call.args.iter().map(|argument| self.evaluate(argument));
        match function {
            Function::Try => {
                let mut failure = Failure::error("Wrong number of arguments", "try takes at least 1 argument.");
                for result in results {
                    match result {
                        Err(error @ Failure::Error(_)) => failure = error,
                        settled => return settled,
                    }
                }
                Err(failure)
            }
            Function::Can => match results.next().filter(|_| call.args.len() == 1) {
                Some(Err(Failure::Error(_))) => Ok(false.into()),
                Some(settled) => settled.map(|_| true.into()),
                None => Err(Failure::error("Wrong number of arguments", "can takes 1 argument.")),
            },
            Function::Eager(eager) => {
                let mut arguments = all(results)?;
                if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
                    let items = last.items().map_err(|problem| {
                        Failure::error("Invalid value", format!("What comes before ... {problem}."))
                    })?;
                    self.evaluator.spend(items.len())?;
                    arguments.extend(items);
                }
                eager.call(self.evaluator, name, &arguments)
            }
        }
    }
}

fn arithmetic(operator: BinaryOperator, left: Number, right: Number) -> Eval {
    use BinaryOperator::*;
    let result = match operator {
        Less => return Ok((left < right).into()),
        LessEq => return Ok((left <= right).into()),
        Greater => return Ok((left > right).into()),
        GreaterEq => return Ok((left >= right).into()),
        Plus => left.plus(right),
        Minus => left.plus(right.negated()),
        Mul => left.times(right),
        _ if right == Number::ZERO => {
            return Err(Failure::error("Division by zero", "The divisor is zero. Test for that first, with `? :`."));
        }
        Div => left.divided_by(right),
        _ => left.remainder(right),
    };
    result.map(Value::from).ok_or_else(out_of_range)
}
