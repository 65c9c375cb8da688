//! NULL is the least value in Hive and MySQL, and the greatest in DataFusion.

use datafusion::sql::sqlparser::ast::{
    Function, FunctionArgumentClause, FunctionArguments, NamedWindowExpr, OrderByExpr, OrderByKind, OrderBySort, Query,
    Select, WindowType,
};

fn place_nulls(keys: &mut [OrderByExpr]) {
    for key in keys {
        key.options.nulls_first.get_or_insert(key.options.sort != Some(OrderBySort::Desc));
    }
}

pub fn in_query(query: &mut Query) {
    if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_mut().map(|order| &mut order.kind) {
        place_nulls(keys);
    }
}

pub fn in_named_windows(select: &mut Select) {
    for window in &mut select.named_window {
        if let NamedWindowExpr::WindowSpec(window) = &mut window.1 {
            place_nulls(&mut window.order_by);
        }
    }
}

pub fn in_call(function: &mut Function) {
    if let Some(WindowType::WindowSpec(window)) = &mut function.over {
        place_nulls(&mut window.order_by);
    }
    let FunctionArguments::List(list) = &mut function.args else { return };
    for clause in &mut list.clauses {
        if let FunctionArgumentClause::OrderBy(keys) = clause {
            place_nulls(keys);
        }
    }
}
