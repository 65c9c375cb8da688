//! SQL bound to its tables and parameters, with each name in its exact spelling.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement as DataFusionStatement;
use datafusion::sql::sqlparser::ast::{
    self, ExcludeSelectItem, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident, ObjectName,
    Select, SelectItem, Statement, TableFactor, VisitMut, VisitorMut, visit_expressions,
};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use serde_json::Value;

use super::text::{parse_query, parts, stored_table, tokenize, with_names};
use super::{Relation, Sql, guards};
use crate::model::{Bindings, Diagnostic, Param, Result, did_you_mean};

impl Sql {
    pub(super) fn prepare(&self, bindings: &Bindings, relations: &[Relation], bound: &[usize]) -> Result<Prepared<'_>> {
        let mut spellings = HashMap::<String, BTreeSet<String>>::new();
        let columns = relations.iter().flat_map(|relation| &relation.columns).map(|column| &column.name);
        for name in columns.chain(relations.iter().flat_map(|relation| [&relation.schema, &relation.name])) {
            spellings.entry(name.to_lowercase()).or_default().insert(name.clone());
        }
        let mut names: BTreeSet<_> = spellings.values().flatten().cloned().collect();
        for name in relations.iter().flat_map(|relation| &relation.hidden) {
            spellings.entry((*name).to_owned()).or_insert_with(|| [(*name).to_owned()].into());
        }
        let mut tokens = Vec::new();
        for TokenWithSpan { token, span } in self.tokens.iter().cloned() {
            let replacement = match token {
                Token::Placeholder(name) => parameter(&name, bindings)?,
                Token::Word(mut word) => {
                    // An unquoted name takes the one spelling that its tables, or its first mention, give it.
                    let known =
                        spellings.entry(word.value.to_lowercase()).or_insert_with(|| [word.value.clone()].into());
                    if let Some(only) = known.first().filter(|_| known.len() == 1 && word.quote_style.is_none()) {
                        word.value.clone_from(only);
                    }
                    names.insert(word.value.clone());
                    vec![Token::Word(word)]
                }
                other => vec![other],
            };
            tokens.extend(replacement.into_iter().map(|token| TokenWithSpan { token, span }));
        }
        let mut query = parse_query(tokens)?;
        let _ =
            VisitMut::visit(&mut query, &mut Binder { relations, bound, next: 0, queries: Vec::new(), names: &names });
        Ok(Prepared { computed: computed_names(&query), query, names, labels: &self.labels })
    }
}

/// A parameter becomes tokens, never text, so its value cannot be read as SQL.
fn parameter(placeholder: &str, bindings: &Bindings) -> Result<Vec<Token>> {
    let (name, params) = (placeholder.trim_start_matches('$'), &bindings.params);
    let instant = |at: chrono::DateTime<_>| {
        let tokens = tokenize(&format!("CAST('{}' AS TIMESTAMPTZ)", at.to_rfc3339()))?;
        Ok(tokens.into_iter().map(|token| token.token).collect())
    };
    match (name, bindings.period) {
        ("period_start", Some(period)) => return instant(period.start),
        ("period_end", Some(period)) => return instant(period.end()),
        ("period_date", Some(period)) => {
            return Ok(vec![Token::SingleQuotedString(period.start.date_naive().to_string())]);
        }
        _ => {}
    }
    let Some(Param::Plain(value) | Param::Sensitive { value }) = params.get(name) else {
        let hint = match name.starts_with("period") {
            true => " A `period` sets $period_start, $period_end and $period_date.".to_owned(),
            false => did_you_mean(name, params.keys()),
        };
        let detail = format!("The SQL uses {placeholder}, which `params` does not set.{hint}");
        return Err(Diagnostic::error("Unknown parameter", detail));
    };
    Ok(match value {
        Value::String(text) => vec![Token::SingleQuotedString(text.clone())],
        Value::Number(number) => match number.to_string().strip_prefix('-') {
            Some(digits) => vec![Token::LParen, Token::Minus, Token::Number(digits.to_owned(), false), Token::RParen],
            None => vec![Token::Number(number.to_string(), false)],
        },
        Value::Bool(flag) => vec![Token::make_keyword(if *flag { "TRUE" } else { "FALSE" })],
        _ => vec![Token::make_keyword("NULL")],
    })
}

pub(super) struct Prepared<'a> {
    query: ast::Query,
    names: BTreeSet<String>,
    labels: &'a [String],
    /// `None` if any column may be computed with.
    computed: Option<BTreeSet<String>>,
}

impl Prepared<'_> {
    pub fn statement(&self) -> DataFusionStatement {
        DataFusionStatement::Statement(Box::new(Statement::Query(Box::new(self.query.clone()))))
    }

    /// Whether this is a word of the query or a column of its tables.
    pub fn mentions(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Whether the query may do more with a column than pass it on.
    pub fn computes_with(&self, column: &str) -> bool {
        self.computed.as_ref().is_none_or(|names| names.contains(column))
    }

    pub fn label(&self, position: usize) -> Option<String> {
        self.labels.get(position).cloned()
    }
}

fn computed_names(query: &ast::Query) -> Option<BTreeSet<String>> {
    let select = query
        .body
        .as_select()
        .filter(|select| query.with.is_none() && query.order_by.is_none() && select.distinct.is_none())?;
    let ungrouped = matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
        && select.named_window.is_empty();
    only_table(select).filter(|_| ungrouped && select.having.is_none() && select.qualify.is_none())?;
    let passed_on = |item: &&SelectItem| matches!(item, SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } if is_bare(expr));
    let computing: Vec<_> = select.projection.iter().filter(|item| !passed_on(item)).cloned().collect();
    let mut names = BTreeSet::new();
    let mut note = |expr: &Expr| {
        match expr {
            Expr::Identifier(name) => drop(names.insert(name.value.clone())),
            Expr::CompoundIdentifier(parts) => names.extend(parts.last().map(|name| name.value.clone())),
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    let simple = visit_expressions(&computing, &mut note).is_continue()
        && visit_expressions(&select.selection, &mut note).is_continue();
    simple.then_some(names)
}

/// A function's name may be quoted.
fn is_called(name: &ObjectName, function: &str) -> bool {
    parts(name).join(".").eq_ignore_ascii_case(function)
}

/// A column, or its text.
fn is_bare(expr: &Expr) -> bool {
    match expr {
        Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) => {
            is_called(name, "to_text")
                && matches!(list.args.first(), Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) if is_bare(first))
        }
        _ => matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)),
    }
}

fn only_table(select: &Select) -> Option<&ObjectName> {
    match &select.from[..] {
        [ast::TableWithJoins { relation: TableFactor::Table { name, .. }, joins }] if joins.is_empty() => Some(name),
        _ => None,
    }
}

/// Visits the same tables in the same order as [`Sql::tables`], and gives each its exact name.
struct Binder<'a> {
    relations: &'a [Relation],
    bound: &'a [usize],
    next: usize,
    queries: Vec<String>,
    names: &'a BTreeSet<String>,
}

impl VisitorMut for Binder<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        self.queries.extend(with_names(query));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: None, .. } = factor
            && stored_table(name, &self.queries).is_some()
        {
            let relation = &self.relations[self.bound[self.next]];
            *name = vec![Ident::with_quote('"', &relation.schema), Ident::with_quote('"', &relation.name)].into();
            self.next += 1;
        }
        ControlFlow::Continue(())
    }

    /// Keeps hidden columns out of `*`.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let table = only_table(select).map(parts).unwrap_or_default();
        let relation = self.relations.iter().find(|relation| table == [relation.schema.clone(), relation.name.clone()]);
        let hidden =
            relation.into_iter().flat_map(|relation| &relation.hidden).filter(|name| self.names.contains(**name));
        let hidden: Vec<ObjectName> = hidden.map(|name| Ident::new(*name).into()).collect();
        for item in select.projection.iter_mut().filter(|_| !hidden.is_empty()) {
            if let SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) = item {
                options.opt_exclude.get_or_insert_with(|| ExcludeSelectItem::Multiple(hidden.clone()));
            }
        }
        ControlFlow::Continue(())
    }

    /// `sum` wraps around silently, so its argument is widened first.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Function(function) = expr
            && is_called(&function.name, "sum")
            && let FunctionArguments::List(list) = &mut function.args
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] = &mut list.args[..]
        {
            let arguments = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(argument.clone()))];
            *argument = Expr::Function(ast::Function {
                name: Ident::new(guards::WIDEN).into(),
                args: FunctionArguments::List(ast::FunctionArgumentList {
                    duplicate_treatment: None,
                    args: arguments,
                    clauses: Vec::new(),
                }),
                parameters: FunctionArguments::None,
                uses_odbc_syntax: false,
                filter: None,
                null_treatment: None,
                over: None,
                within_group: Vec::new(),
            });
        }
        ControlFlow::Continue(())
    }
}
