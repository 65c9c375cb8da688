//! Rewrites that keep SQL from wrapping an integer or rounding a value unasked.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, binary_expr, cast as cast_to, try_cast,
};
use datafusion::optimizer::analyzer::{Analyzer, AnalyzerRule};

use super::guards::Function;
use super::{localize, zone};

/// DataFusion's own rules insert its casts, so these go before them and after.
pub fn analyzer_rules() -> Vec<Arc<dyn AnalyzerRule + Send + Sync>> {
    let before = [
        Rewrite { name: "follow_zone", rewrite: zone::follow_zone },
        Rewrite { name: "match_operands", rewrite: |expr, schema, _| match_operands(expr, schema) },
        Rewrite { name: "keep_digits", rewrite: |expr, schema, _| Ok(keep_digits(expr, schema)) },
    ];
    let after = [
        Rewrite { name: "cast_in_zone", rewrite: zone::cast_in_zone },
        Rewrite { name: "refuse_guesses", rewrite: zone::refuse_guesses },
        Rewrite { name: "check_operations", rewrite: |expr, schema, _| check_operations(expr, schema) },
    ];
    let rule = |rewrite: Rewrite| Arc::new(rewrite) as Arc<dyn AnalyzerRule + Send + Sync>;
    before.map(rule).into_iter().chain(Analyzer::new().rules).chain(after.map(rule)).collect()
}

#[derive(Debug)]
struct Rewrite {
    name: &'static str,
    /// Also gets the SQL's time zone.
    rewrite: fn(Expr, &DFSchema, &str) -> Result<Transformed<Expr>>,
}

impl AnalyzerRule for Rewrite {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let zone = config.execution.time_zone.as_ref().map_or(localize::UTC, |zone| zone.as_str());
        let rewritten = plan.transform_up_with_subqueries(|node| {
            let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
            let node = node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr
                    .transform_up(|expr| (self.rewrite)(expr, &schema, zone))?
                    .update_data(|expr| name.restore(expr)))
            })?;
            node.map_data(LogicalPlan::recompute_schema)
        });
        Ok(rewritten?.data)
    }
}

pub fn compares(expr: &Expr) -> bool {
    matches!(expr, Expr::Between(_) | Expr::InList(_))
        || matches!(expr, Expr::BinaryExpr(binary) if binary.op.swap().is_some())
}

/// DataFusion would round a float to meet a decimal, turn a time into nanoseconds to meet text,
/// and cut the time from text to meet a date.
fn match_operands(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let compares = compares(&expr);
    if !(compares || matches!(expr, Expr::BinaryExpr(_) | Expr::Case(_) | Expr::ScalarFunction(_))) {
        return Ok(Transformed::no(expr));
    }
    let (mut types, mut has_time_in_text) = (Vec::new(), false);
    expr.apply_children(|operand| {
        has_time_in_text |= match operand {
            Expr::Literal(ScalarValue::Utf8(Some(text)), _) => text.contains(':') && !text.ends_with("00:00:00"),
            Expr::Literal(..) => false,
            _ => operand.get_type(schema).is_ok_and(|it| it.is_string()),
        };
        types.extend(operand.get_type(schema));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let float = types.iter().filter(|it| it.is_floating()).max_by_key(|it| it.primitive_width());
    let time = types.iter().find(|it| compares && matches!(it, DataType::Timestamp(..)));
    let widens_dates = compares && has_time_in_text && time.is_none() && types.contains(&DataType::Date32);
    expr.map_children(|operand| {
        if widens_dates {
            return Ok(Transformed::yes(cast_to(operand, DataType::Timestamp(TimeUnit::Microsecond, None))));
        }
        let is_literal = matches!(operand, Expr::Literal(..));
        Ok(match (operand.get_type(schema), float, time) {
            // Through its text, a decimal becomes the nearest float.
            (Ok(own), Some(float), _) if own.is_decimal() => Transformed::yes(cast_to(
                cast_to(operand, DataType::Utf8),
                if is_literal { float.clone() } else { DataType::Float64 },
            )),
            (Ok(DataType::Utf8), _, Some(time)) if is_literal => Transformed::yes(cast_to(operand, time.clone())),
            _ => Transformed::no(operand),
        })
    })
}

/// A quotient that does not end gets this many more digits than DataFusion's four. No column that was
/// meant for fewer takes it, so the SQL has to say how it is rounded.
const QUOTIENT_DIGITS: u8 = 16;

/// Says what the SQL means before DataFusion chooses types that cannot hold it.
fn keep_digits(expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let type_of = |operand: &Expr| operand.get_type(schema).unwrap_or(DataType::Null);
    let finer = |operand: Expr, digits: u8| {
        let (precision, scale) = match type_of(&operand) {
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => (precision, scale),
            _ => (20, 0),
        };
        let more = digits.min(DECIMAL256_MAX_PRECISION.saturating_sub(precision + QUOTIENT_DIGITS));
        cast_to(operand, DataType::Decimal256(precision + more, scale + more as i8))
    };
    let is_exact = |operand: &Expr| type_of(operand).is_decimal() || type_of(operand).is_integer();
    let is_whole_days = |interval: &Expr| matches!(interval, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(it)), _) if it.nanoseconds == 0);
    let adds_hours = |date: &Expr, interval: &Expr| {
        type_of(date) == DataType::Date32
            && matches!(type_of(interval), DataType::Interval(_))
            && !is_whole_days(interval)
    };
    let with_time = |operand: Expr| match type_of(&operand) {
        DataType::Date32 => cast_to(operand, DataType::Timestamp(TimeUnit::Microsecond, None)),
        _ => operand,
    };
    // DataFusion would cut a result that lies between two of the decimals.
    let between = |name: &str, arguments: &[Expr]| {
        let values = arguments.first().filter(|it| type_of(it).is_decimal())?.clone();
        match name {
            "avg" => Some(finer(values, QUOTIENT_DIGITS)),
            "median" => Some(finer(values, 1)),
            "percentile_cont" => Some(cast_to(cast_to(values, DataType::Utf8), DataType::Float64)),
            _ => None,
        }
    };
    Transformed::yes(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right })
            if is_exact(&left) && is_exact(&right) && (type_of(&left).is_decimal() || type_of(&right).is_decimal()) =>
        {
            finer(*left, QUOTIENT_DIGITS) / *right
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Plus | Operator::Minus), right })
            if adds_hours(&left, &right) || adds_hours(&right, &left) =>
        {
            binary_expr(with_time(*left), op, with_time(*right))
        }
        Expr::AggregateFunction(mut call) if let Some(values) = between(call.func.name(), &call.params.args) => {
            call.params.args[0] = values;
            Expr::AggregateFunction(call)
        }
        Expr::WindowFunction(mut call) if let Some(values) = between(call.fun.name(), &call.params.args) => {
            call.params.args[0] = values;
            Expr::WindowFunction(call)
        }
        Expr::ScalarFunction(mut call)
            if ["floor", "ceil", "trunc", "round"].contains(&call.name())
                && matches!(&call.args[..], [only] if type_of(only).is_integer()) =>
        {
            call.args.remove(0)
        }
        // The scale of the result follows the digits only if they are a bare constant, and DataFusion would cast them.
        Expr::ScalarFunction(mut call) if call.name() == "round" => {
            if let Some(Expr::Literal(digits @ ScalarValue::Int64(_), _)) = call.args.get_mut(1)
                && let Ok(narrow) = digits.cast_to(&DataType::Int32)
            {
                *digits = narrow;
            }
            Expr::ScalarFunction(call)
        }
        // A cast that the SQL asks for gives the nearest float. Through text, it is not taken for one of DataFusion's.
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if field.data_type().is_floating() && type_of(&expr).is_integer() =>
        {
            cast_to(cast_to(*expr, DataType::Utf8), field.data_type().clone())
        }
        other => return Transformed::no(other),
    })
}

fn check_operations(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let type_of = |operand: &Expr| operand.get_type(schema).unwrap_or(DataType::Null);
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
            right,
        }) if type_of(&left).is_integer() && type_of(&left) == type_of(&right) => {
            Transformed::yes(Function::Checked(op).udf().call(vec![*left, *right]))
        }
        Expr::Negative(operand) if type_of(&operand).is_signed_integer() => {
            let zero = Expr::Literal(ScalarValue::new_zero(&type_of(&operand))?, None);
            Transformed::yes(Function::Checked(Operator::Minus).udf().call(vec![zero, *operand]))
        }
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::BitwiseShiftLeft | Operator::BitwiseShiftRight),
            right,
        }) => Transformed::yes(Function::Shift(op).udf().call(vec![*left, *right])),
        Expr::Cast(cast)
            if let Some(fit) = Function::guarding_cast(&type_of(&cast.expr), cast.field.data_type(), false) =>
        {
            Transformed::yes(cast_to(fit.udf().call(vec![*cast.expr]), cast.field.data_type().clone()))
        }
        Expr::TryCast(cast)
            if let Some(fit) = Function::guarding_cast(&type_of(&cast.expr), cast.field.data_type(), true) =>
        {
            Transformed::yes(try_cast(fit.udf().call(vec![*cast.expr]), cast.field.data_type().clone()))
        }
        other => Transformed::no(other),
    })
}
