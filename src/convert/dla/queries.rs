//! A DLA or Hive query in Syncform's SQL, where tables are references and strings have no escapes.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, LimitClause, Offset, OffsetRows, Query, Select, SelectItem, TableAlias, TableFactor, Value, VisitMut,
    VisitorMut,
};
use serde_json::Map;

use super::operands::{Kind, Operand};
use super::{Catalog, Table, error, functions, operators, ordering, parsing};
use crate::convert::marks;
use crate::convert::sql_text::{self, Lexeme};
use crate::model::{Diagnostic, Diagnostics, Result, Span};

/// A translation may repeat an argument, so nesting can double its length at each level.
const MAX_BYTES: usize = 1 << 20;

pub struct Translator<'a> {
    catalog: &'a Catalog,
    current: Option<&'a str>,
    span: &'a Span,
    warnings: &'a mut Diagnostics,
    pub params: Map<String, serde_json::Value>,
    /// The names of `WITH` queries.
    queries: BTreeSet<String>,
    has_wildcard: bool,
    /// The names that the query gives to what it computes, which may hide a table's columns.
    aliases: BTreeSet<String>,
    /// Of the SQL that has been translated.
    kinds: HashMap<String, Kind>,
}

impl<'a> Translator<'a> {
    pub fn new(catalog: &'a Catalog, current: Option<&'a str>, span: &'a Span, warnings: &'a mut Diagnostics) -> Self {
        let (params, queries, has_wildcard, aliases, kinds) = Default::default();
        Self { catalog, current, span, warnings, params, queries, has_wildcard, aliases, kinds }
    }

    pub fn query(&mut self, lexemes: &[Lexeme]) -> Result<String> {
        let mut query = parsing::query(lexemes, self.span)?;
        let _ = query.visit(&mut Aliases(&mut self.aliases));
        query.visit(self).break_value().map_or_else(|| Ok(query.to_string()), Err)
    }

    /// One that holds a variable is bound, so that its value stays text.
    pub fn literal(&mut self, text: &str) -> String {
        sql_text::bound_literal(text, &mut self.params)
    }

    pub fn warn(&mut self, summary: &str, detail: &str) {
        let is_said = |said: &Diagnostic| {
            said.detail == detail && said.span.as_ref().is_some_and(|it| it.range == self.span.range)
        };
        if !self.warnings.0.last().is_some_and(is_said) {
            self.warnings.push(Diagnostic::warning(summary, detail).at(self.span.clone()));
        }
    }

    pub fn refusal(&self, detail: &str) -> Diagnostic {
        error("Unsupported SQL", detail, self.span)
    }

    /// What all tables agree that a column of this name is.
    pub fn column_kind(&self, name: &str) -> Kind {
        let columns = self.catalog.tables.values().flat_map(|table| &table.columns);
        let kinds = columns.filter(|it| it.name.eq_ignore_ascii_case(name)).map(|it| Kind::named(&it.type_name));
        match kinds.reduce(|a, b| if a == b { a } else { Kind::Unknown }) {
            // `sum(total) AS total` is still a decimal, which must not be taken for a double.
            Some(Kind::Decimal) => Kind::Decimal,
            Some(kind) if !self.aliases.contains(&name.to_lowercase()) => kind,
            _ => Kind::Unknown,
        }
    }

    /// Whether a name that is taken for a decimal may be that of a whole number.
    pub fn hides_a_decimal(&self) -> bool {
        self.aliases.iter().any(|name| self.column_kind(name) == Kind::Decimal)
    }

    pub fn translated_kind(&self, sql: &str) -> Kind {
        self.kinds.get(sql).copied().unwrap_or(Kind::Unknown)
    }

    /// SQL that is printed as it is.
    pub fn verbatim(&mut self, operand: Operand) -> Expr {
        self.kinds.insert(operand.sql.clone(), operand.kind);
        Expr::value(Value::Placeholder(operand.sql))
    }

    /// A mapping shows only its own columns, under its own names.
    fn relation(&self, table: &Table) -> String {
        let renames = table.columns.iter().any(|column| column.name != column.real_name);
        if !(renames || self.has_wildcard && table.is_mapping && !table.columns.is_empty()) {
            return table.reference.code();
        }
        let item = |column: &super::Column| match (sql_text::name(&column.real_name), sql_text::name(&column.name)) {
            (real, own) if real == own => own,
            (real, own) => format!("{real} AS {own}"),
        };
        format!(
            "(SELECT {} FROM {})",
            table.columns.iter().map(item).collect::<Vec<_>>().join(", "),
            table.reference.code()
        )
    }
}

struct Aliases<'a>(&'a mut BTreeSet<String>);

impl VisitorMut for Aliases<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { alias, .. } = item {
                self.0.insert(alias.value.to_lowercase());
            }
        }
        ControlFlow::Continue(())
    }
}

impl VisitorMut for Translator<'_> {
    type Break = Diagnostic;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Diagnostic> {
        ordering::in_query(query);
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        self.queries.extend(named.map(|table| table.alias.name.value.to_lowercase()));
        if let Some(LimitClause::OffsetCommaLimit { offset, limit }) = query.limit_clause.clone() {
            let offset = Some(Offset { value: offset, rows: OffsetRows::None });
            query.limit_clause = Some(LimitClause::LimitOffset { limit: Some(limit), offset, limit_by: Vec::new() });
        }
        ControlFlow::Continue(())
    }

    /// DataFusion refuses two outputs of one name, and leaves casts out of the names that it gives.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Diagnostic> {
        ordering::in_named_windows(select);
        let (mut seen, has_several) = (BTreeSet::new(), select.projection.len() > 1);
        for (index, item) in select.projection.iter_mut().enumerate() {
            self.has_wildcard |= matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
            if let SelectItem::UnnamedExpr(expr) = item
                && (!seen.insert(expr.to_string().to_lowercase())
                    || has_several
                        && !matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_)))
            {
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias: Ident::new(format!("_{index}")) };
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Diagnostic> {
        let TableFactor::Table { name, alias, args: None, .. } = factor else { return ControlFlow::Continue(()) };
        let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident()).map(|ident| ident.value.clone());
        let (table_name, schema) = (parts.next().unwrap_or_default(), parts.next());
        if schema.is_none() && self.queries.contains(&table_name.to_lowercase()) {
            return ControlFlow::Continue(());
        }
        let Some(table) = self.catalog.table(schema.as_deref().or(self.current), &table_name) else {
            let detail = format!("No statement creates {name}. Add its CREATE EXTERNAL TABLE, or name its schema.");
            return ControlFlow::Break(error("Unknown table", &detail, self.span));
        };
        *name = Ident::new(self.relation(table)).into();
        let name = Ident::new(sql_text::name(&table_name));
        alias.get_or_insert(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
        // Every table has an alias, which hides its schema.
        if let Expr::CompoundIdentifier(parts) = expr
            && parts.len() == 3
            && self.catalog.schemas.contains_key(&parts[0].value.to_lowercase())
        {
            parts.remove(0);
        }
        if let Expr::Function(function) = expr {
            ordering::in_call(function);
        }
        functions::translate_pattern(expr, self).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Diagnostic> {
        let translated = if let Expr::Value(value) = expr
            && let Value::SingleQuotedString(text) = &value.value
        {
            Some(Operand::new(Kind::Text, self.literal(text)))
        } else if let Expr::TypedString(typed) = expr
            && let Some(text) = typed.value.value.clone().into_string().filter(|text| marks::has_marks(text))
        {
            let to = typed.data_type.to_string();
            Some(Operand::new(Kind::named(&to), format!("CAST({} AS {to})", self.literal(&text))))
        } else {
            operators::translate(expr, self)
        };
        if let Some(operand) = translated {
            if operand.sql.len() > MAX_BYTES {
                let detail = "Its functions are nested too deeply to translate. Split the query.";
                return ControlFlow::Break(self.refusal(detail));
            }
            *expr = self.verbatim(operand);
        }
        ControlFlow::Continue(())
    }
}
