//! Makes SQL read and show instants in its own zone, although they travel in UTC.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::functions::datetime::expr_fn::to_local_time;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, Operator, TryCast, binary_expr, cast, lit, try_cast};

use super::localize::{UTC, instant_in, keeping_zone, localize, start_of_span};
use super::unambiguous::unambiguous;

/// Plans `AT TIME ZONE` as a cast, which [`follow_zone`] takes up. DataFusion would make an instant a time on the wall.
#[derive(Debug)]
pub struct AtTimeZone;

impl ExprPlanner for AtTimeZone {
    fn plan_at_time_zone(&self, arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(match &arguments[..] {
            [Expr::Literal(zone, _), time] if let Some(Some(zone)) = zone.try_as_str() => {
                PlannerResult::Planned(cast(time.clone(), DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.into()))))
            }
            _ => PlannerResult::Original(arguments),
        })
    }
}

fn is_instant(of: &DataType) -> bool {
    matches!(of, DataType::Timestamp(_, Some(_)))
}

/// A date or time with no zone.
fn is_wall_time(of: &DataType) -> bool {
    matches!(of, DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64)
}

struct Zone<'a> {
    name: &'a str,
    schema: &'a DFSchema,
}

/// Goes before DataFusion chooses types, to say what operators and functions mean.
pub fn follow_zone(expr: Expr, schema: &DFSchema, name: &str) -> Result<Transformed<Expr>> {
    let zone = Zone { name, schema };
    Ok(Transformed::yes(match expr {
        _ if super::exact::compares(&expr) => return zone.compare(expr),
        Expr::Cast(Cast { expr, field })
            if let DataType::Timestamp(TimeUnit::Nanosecond, Some(own)) = field.data_type().clone() =>
        {
            let (own, from) = (if &*own == UTC { "UTC" } else { &own }, zone.type_of(&expr));
            match from {
                _ if is_instant(&from) => cast(*expr, instant_in(own)),
                _ if is_wall_time(&from) => localize(*expr, own, false),
                _ if from.is_string() => localize(unambiguous(*expr, own, false), own, false),
                _ => cast(*expr, field.data_type().clone()),
            }
        }
        _ if name == UTC => return Ok(Transformed::no(expr)),
        Expr::ScalarFunction(call) => zone.call(call),
        Expr::BinaryExpr(binary) => {
            let from_instant = binary.op == Operator::Minus
                && (is_instant(&zone.type_of(&binary.left)) || is_instant(&zone.type_of(&binary.right)));
            let operand = |operand| zone.shown(if from_instant { zone.instant(operand) } else { operand });
            binary_expr(operand(*binary.left), binary.op, operand(*binary.right))
        }
        other => return Ok(Transformed::no(other)),
    }))
}

/// Goes after DataFusion has chosen types, so that it covers the casts of CASE, UNION and the like too.
pub fn cast_in_zone(expr: Expr, schema: &DFSchema, name: &str) -> Result<Transformed<Expr>> {
    let zone = Zone { name, schema };
    let (Expr::Cast(Cast { expr: operand, field }) | Expr::TryCast(TryCast { expr: operand, field })) = &expr else {
        return Ok(Transformed::no(expr));
    };
    let (from, to, or_null) = (zone.type_of(operand), field.data_type(), matches!(expr, Expr::TryCast(_)));
    let (operand, convert) = ((**operand).clone(), if or_null { try_cast } else { cast });
    let operand = match to {
        _ if name == UTC && (!is_instant(&from) || from == instant_in(UTC)) => return Ok(Transformed::no(expr)),
        DataType::Timestamp(_, Some(_)) if is_wall_time(&from) => localize(operand, name, or_null),
        DataType::Timestamp(unit, Some(_)) if from.is_string() => {
            convert(operand, DataType::Timestamp(*unit, Some(name.into())))
        }
        // Text with an offset is an instant. Without one it stays as it is, even if the clocks skipped it.
        DataType::Timestamp(unit, None) if from.is_string() => {
            let instant = try_cast(operand.clone(), DataType::Timestamp(*unit, Some(name.into())));
            coalesce(vec![to_local_time(vec![instant]), convert(operand, to.clone())])
        }
        _ if is_instant(&from) && to.is_string() => zone.shown(operand),
        _ if is_instant(&from) && to.is_temporal() && !is_instant(to) => zone.on_the_wall(operand),
        _ => return Ok(Transformed::no(expr)),
    };
    Ok(Transformed::yes(convert(operand, to.clone())))
}

/// Goes after [`cast_in_zone`], to guard the places where Arrow still finds an instant by itself.
pub fn refuse_guesses(expr: Expr, schema: &DFSchema, name: &str) -> Result<Transformed<Expr>> {
    let zone = Zone { name, schema };
    let own = match &expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if let DataType::Timestamp(_, own) = field.data_type()
                && zone.type_of(expr).is_string() =>
        {
            own.clone().unwrap_or_else(|| UTC.into())
        }
        // With a pattern, DataFusion refuses such a time.
        Expr::ScalarFunction(call)
            if (call.name().starts_with("to_timestamp") || call.name() == "to_unixtime")
                && let [only] = &call.args[..]
                && (zone.type_of(only).is_string() || (name != UTC && is_wall_time(&zone.type_of(only)))) =>
        {
            name.into()
        }
        _ => return Ok(Transformed::no(expr)),
    };
    let or_null = matches!(expr, Expr::TryCast(_));
    expr.map_children(|time| Ok(Transformed::yes(unambiguous(time, &own, or_null))))
}

impl Zone<'_> {
    fn type_of(&self, operand: &Expr) -> DataType {
        operand.get_type(self.schema).unwrap_or(DataType::Null)
    }

    fn cast(&self, operand: Expr) -> Expr {
        cast(operand, instant_in(self.name))
    }

    /// Gives this zone to an instant that has none of its own.
    fn shown(&self, operand: Expr) -> Expr {
        match self.type_of(&operand) {
            DataType::Timestamp(_, Some(own)) if &*own == UTC => self.cast(operand),
            _ => operand,
        }
    }

    fn instant(&self, operand: Expr) -> Expr {
        if is_wall_time(&self.type_of(&operand)) { self.cast(operand) } else { operand }
    }

    fn on_the_wall(&self, operand: Expr) -> Expr {
        if is_instant(&self.type_of(&operand)) { to_local_time(vec![self.shown(operand)]) } else { operand }
    }

    fn call(&self, ScalarFunction { func, args }: ScalarFunction) -> Expr {
        let args: Vec<_> = args.into_iter().map(|argument| self.shown(argument)).collect();
        let each = |change: fn(&Self, Expr) -> Expr| args.iter().map(|it| change(self, it.clone())).collect();
        let is_epoch = |part: &Expr| {
            part.as_literal().and_then(|part| part.try_as_str()?).is_some_and(|it| it.eq_ignore_ascii_case("epoch"))
        };
        match (func.name(), &args[..]) {
            ("from_unixtime", [seconds]) => func.call(vec![seconds.clone(), lit(self.name)]),
            // DataFusion would take the seconds for a time on the wall.
            ("to_timestamp", [seconds]) if self.type_of(seconds).is_integer() => {
                let seconds = cast(seconds.clone(), DataType::Int64);
                self.cast(cast(seconds, DataType::Timestamp(TimeUnit::Second, Some(self.name.into()))))
            }
            (name, _) if name.starts_with("to_timestamp") => keeping_zone(func).call(args),
            ("to_unixtime", _) => func.call(each(Self::instant)),
            ("date_part", [part, _]) if is_epoch(part) => func.call(each(Self::instant)),
            ("to_date" | "to_time", _) => func.call(each(Self::on_the_wall)),
            ("date_bin", [stride, time, origin @ ..]) => {
                let wall_time = |time: &Expr| match self.type_of(time) {
                    DataType::Utf8 => cast(time.clone(), DataType::Timestamp(TimeUnit::Microsecond, None)),
                    _ => self.on_the_wall(time.clone()),
                };
                let times = [time].into_iter().chain(origin).map(wall_time);
                let start = func.call([stride.clone()].into_iter().chain(times).collect());
                match self.type_of(time) {
                    DataType::Timestamp(_, Some(own)) => start_of_span(start, time.clone(), &own),
                    _ => start,
                }
            }
            _ => func.call(args),
        }
    }

    /// Constants take the type of the column that they meet, so that a store can evaluate the condition.
    fn compare(&self, comparison: Expr) -> Result<Transformed<Expr>> {
        let mut operands = Vec::new();
        comparison.apply_children(|operand| {
            operands.push((self.type_of(operand), operand.any_column_refs()));
            Ok(TreeNodeRecursion::Continue)
        })?;
        let instants = || operands.iter().filter(|(of, _)| is_instant(of));
        let Some((instant, varies)) = instants().find(|(_, varies)| *varies).or(instants().next()).cloned() else {
            return Ok(Transformed::no(comparison));
        };
        let on_the_wall = !varies && operands.iter().any(|(of, varies)| *varies && is_wall_time(of));
        comparison.map_children(|operand| {
            Ok(match self.type_of(&operand) {
                own if on_the_wall && is_instant(&own) => Transformed::yes(self.on_the_wall(self.cast(operand))),
                own if !on_the_wall
                    && own != instant
                    && (is_instant(&own) || is_wall_time(&own) || own.is_string()) =>
                {
                    Transformed::yes(cast(self.cast(operand), instant.clone()))
                }
                _ => Transformed::no(operand),
            })
        })
    }
}
