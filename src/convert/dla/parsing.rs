//! Parses a query from a script's tokens.

use datafusion::sql::sqlparser::ast::Query;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{cursor, error};
use crate::convert::marks;
use crate::convert::sql_text::{self, Lexeme};
use crate::model::{Result, Span};

/// The tree of a longer chain of operators is too deep to walk.
const MAX_CHAIN: usize = 4000;

pub fn query(lexemes: &[Lexeme], span: &Span) -> Result<Query> {
    if longest_chain(lexemes) > MAX_CHAIN {
        let detail =
            format!("The query has more than {MAX_CHAIN} words with no comma between them. Use IN, or a join.");
        return Err(error("Query is too long", &detail, span));
    }
    let follows_value = |index: usize| index > 0 && ends_value(&lexemes[index - 1]);
    let tokens = lexemes.iter().enumerate().map(|(index, lexeme)| match &lexeme.token {
        _ if lexeme.is("div") && follows_value(index) => Token::DuckIntDiv,
        _ if lexeme.is("mod") && follows_value(index) => Token::Mod,
        Token::Word(word) if word.quote_style.is_some() => {
            let name = word.value.replace("``", "`");
            Token::make_word(&name, (!sql_text::is_plain_name(&name)).then_some('"'))
        }
        other => cursor::string(other).map_or_else(|| other.clone(), Token::SingleQuotedString),
    });
    let mut parser = Parser::new(&GenericDialect).with_tokens(tokens.collect());
    let parsed = parser.parse_query().and_then(|query| parser.expect_token(&Token::EOF).map(|_| *query));
    parsed.map_err(|problem| {
        let reason = match problem {
            ParserError::ParserError(reason) | ParserError::TokenizerError(reason) => reason,
            ParserError::RecursionLimitExceeded => "The query is nested more than 50 deep".to_owned(),
        };
        let range = lexemes[parser.index().saturating_sub(1).min(lexemes.len() - 1)].range.clone();
        error("Invalid SQL", &format!("{reason}."), &Span { range, ..span.clone() })
    })
}

/// The most tokens in a row between two commas, where a pair of brackets counts as one.
fn longest_chain(lexemes: &[Lexeme]) -> usize {
    let (mut outer, mut length, mut longest) = (Vec::new(), 0, 0);
    for lexeme in lexemes {
        match lexeme.token {
            Token::LParen => outer.push(std::mem::take(&mut length)),
            Token::RParen => length = outer.pop().unwrap_or(0) + 1,
            Token::Comma => length = 0,
            _ => length += 1,
        }
        longest = longest.max(length);
    }
    longest
}

/// Whether a word after it can be an operator.
fn ends_value(lexeme: &Lexeme) -> bool {
    match &lexeme.token {
        Token::Word(word) if word.quote_style.is_none() && !marks::has_marks(&word.value) => {
            lexeme.is("end") || lexeme.is("null") || sql_text::is_plain_name(&word.value) && !lexeme.is("by")
        }
        Token::Word(_) | Token::Number(..) | Token::RParen | Token::RBracket => true,
        other => cursor::string(other).is_some(),
    }
}
