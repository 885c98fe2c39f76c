//! The grammar of schemas. Every token takes the space after it, so an error points at what is wrong.

use std::str::FromStr;

use opscope_ir::limits::NESTING;
use winnow::{
    ModalResult, Parser,
    ascii::{dec_uint, digit0, digit1, multispace0},
    combinator::{alt, cut_err, eof, fail, not, opt, peek, preceded, repeat, separated, terminated},
    error::{ContextError, ErrMode},
    token::{any, none_of, one_of, take_while},
};

use super::{Alias, Argument, Base, Form, Literal, Return, Schema, SchemaType, Suffix};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} at column {column}")]
pub struct SchemaError {
    pub expected: &'static str,
    /// Counted in characters, from 1.
    pub column: usize,
}

type Expectation = ContextError<&'static str>;
type Parsed<T> = ModalResult<T, Expectation>;

trait Rule<'a, T>: Parser<&'a str, T, ErrMode<Expectation>> {}
impl<'a, T, P: Parser<&'a str, T, ErrMode<Expectation>>> Rule<'a, T> for P {}

impl FromStr for Schema {
    type Err = SchemaError;

    fn from_str(text: &str) -> Result<Self, SchemaError> {
        let mut whole = preceded(multispace0, terminated(schema, expect("the end of the schema", eof)));
        whole.parse(text).map_err(|error| SchemaError {
            expected: error.inner().context().next().copied().unwrap_or("a schema"),
            column: text[..error.offset()].chars().count() + 1,
        })
    }
}

/// Fails for good where `rule` does not apply, unless a part of it has already said what is missing.
fn expect<'a, T>(what: &'static str, rule: impl Rule<'a, T>) -> impl Rule<'a, T> {
    alt((rule, cut_err(fail.context(what))))
}

fn token<'a, T>(rule: impl Rule<'a, T>) -> impl Rule<'a, T> {
    terminated(rule, multispace0)
}

fn eat(input: &mut &str, text: &'static str) -> Parsed<bool> {
    opt(token(text)).map(|found| found.is_some()).parse_next(input)
}

/// The rest of a comma list whose opening bracket has been read.
fn list_until<'a, T>(close: char, item: impl Rule<'a, T>) -> impl Rule<'a, Vec<T>> {
    let what = if close == ')' { "`,` or `)`" } else { "`,` or `]`" };
    alt((token(close).map(|_| Vec::new()), terminated(separated(1.., item, token(',')), expect(what, token(close)))))
}

fn identifier<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    let first = one_of(|c: char| c.is_alphabetic() || c == '_');
    (first, take_while(0.., |c: char| c.is_alphanumeric() || c == '_')).take().parse_next(input)
}

fn dotted<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    separated::<_, _, (), _, _, _, _>(1.., identifier, '.').take().parse_next(input)
}

fn shallow(input: &mut &str, depth: usize) -> Parsed<()> {
    if depth > NESTING { expect("less nesting", fail).parse_next(input) } else { Ok(()) }
}

fn schema(input: &mut &str) -> Parsed<Schema> {
    let name = || expect("an operator's name", identifier);
    let name = (name(), opt(preceded("::", name()))).take().parse_next(input)?.to_owned();
    let overload = token(opt(preceded('.', expect("an overload's name", identifier)))).parse_next(input)?;
    let mut schema = Schema {
        name,
        overload: overload.unwrap_or_default().to_owned(),
        arguments: Vec::new(),
        variadic_arguments: false,
        returns: Vec::new(),
        variadic_returns: false,
        form: Form::NameOnly,
    };
    if !input.is_empty() {
        expect("`(`", token('(')).parse_next(input)?;
        arguments(input, &mut schema)?;
        expect("`->`", token("->")).parse_next(input)?;
        returns(input, &mut schema)?;
    }
    Ok(schema)
}

/// Reads `...`, which must be the last entry of its list.
fn ellipsis(input: &mut &str) -> Parsed<bool> {
    opt((token("..."), expect("`)` after `...`", peek(')')))).map(|found| found.is_some()).parse_next(input)
}

fn arguments(input: &mut &str, schema: &mut Schema) -> Parsed<()> {
    let mut keyword_only = false;
    let entry = |input: &mut &str| {
        if !keyword_only && eat(input, "*")? {
            keyword_only = true;
            expect("`,` and an argument after `*`", token(',')).parse_next(input)?;
        } else if ellipsis(input)? {
            schema.variadic_arguments = true;
            return Ok(None);
        }
        let ty = schema_type(input, 0)?;
        let name = expect("an argument's name", token(identifier)).parse_next(input)?.to_owned();
        let default = if eat(input, "=")? { Some(literal(input, 0)?) } else { None };
        Ok(Some(Argument { name, ty, default, keyword_only }))
    };
    let entries = list_until(')', entry).parse_next(input)?;
    schema.arguments = entries.into_iter().flatten().collect();
    Ok(())
}

fn returns(input: &mut &str, schema: &mut Schema) -> Parsed<()> {
    let entry = |input: &mut &str| if ellipsis(input)? { Ok(None) } else { one_return(input).map(Some) };
    // `(int, str)[]` starts like a list of returns but is one type.
    let listed = opt(terminated(preceded(token('('), list_until(')', entry)), not(one_of(['[', '?']))));
    let listed = { listed }.parse_next(input)?;
    schema.form = if listed.is_some() { Form::ParenthesizedReturns } else { Form::BareReturn };
    let entries = match listed {
        Some(entries) => entries,
        None if eat(input, "...")? => vec![None],
        None => vec![Some(one_return(input)?)],
    };
    schema.variadic_returns = entries.last().is_some_and(Option::is_none);
    schema.returns = entries.into_iter().flatten().collect();
    Ok(())
}

fn one_return(input: &mut &str) -> Parsed<Return> {
    let ty = schema_type(input, 0)?;
    let name = opt(token(identifier)).parse_next(input)?;
    Ok(Return { name: name.unwrap_or_default().to_owned(), ty })
}

fn schema_type(input: &mut &str, depth: usize) -> Parsed<SchemaType> {
    shallow(input, depth)?;
    let types = |input: &mut &str| list_until(')', |input: &mut &str| schema_type(input, depth + 1)).parse_next(input);
    let base = if eat(input, "(")? {
        Base::Tuple(types(input)?)
    } else {
        let name = expect("a type", token(dotted)).parse_next(input)?;
        if matches!(name, "Dict" | "Future" | "RRef" | "Await" | "Union") {
            expect("`(`", token('(')).parse_next(input)?;
            Base::Generic(name.to_owned(), types(input)?)
        } else {
            Base::Named(name.to_owned())
        }
    };
    let suffixes: Vec<_> = repeat(0.., suffix).parse_next(input)?;
    shallow(input, depth + suffixes.len())?;
    Ok(SchemaType { base, suffixes })
}

fn suffix(input: &mut &str) -> Parsed<Suffix> {
    let size = terminated(opt(token(dec_uint)), expect("a size or `]`", token(']')));
    alt((
        preceded(token('['), size).map(Suffix::List),
        token('?').value(Suffix::Optional),
        token('!').map(|_| Suffix::Alias(Alias { before: Vec::new(), writes: true, after: None })),
        preceded(token('('), alias).map(Suffix::Alias),
    ))
    .parse_next(input)
}

fn alias(input: &mut &str) -> Parsed<Alias> {
    // PyTorch prints a bare `!` as `($0! -> )`.
    let set = || token(alt((identifier, "*", ('$', digit1).take()))).map(str::to_owned);
    let before = expect("an alias set such as `a` or `*`", separated(1.., set(), token('|'))).parse_next(input)?;
    let writes = eat(input, "!")?;
    let after = opt(preceded(token("->"), separated(0.., set(), token('|')))).parse_next(input)?;
    expect("`)` after the alias", token(')')).parse_next(input)?;
    Ok(Alias { before, writes, after })
}

fn literal(input: &mut &str, depth: usize) -> Parsed<Literal> {
    shallow(input, depth)?;
    if eat(input, "[")? {
        return list_until(']', |input: &mut &str| literal(input, depth + 1)).map(Literal::List).parse_next(input);
    }
    let word = (opt(one_of(['-', '+'])), alt((number, dotted))).take().map(|word: &str| Literal::Word(word.to_owned()));
    let text = alt((quoted('"'), quoted('\''))).map(|text: &str| Literal::Quoted(text.to_owned()));
    expect("a default value", token(alt((word, text)))).parse_next(input)
}

fn number<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    let mantissa = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let exponent = (one_of(['e', 'E']), opt(one_of(['-', '+'])), expect("an exponent", digit1));
    (mantissa, opt(exponent), opt('j')).take().parse_next(input)
}

fn quoted<'a>(quote: char) -> impl Rule<'a, &'a str> {
    let content = repeat::<_, _, (), _, _>(0.., alt((preceded('\\', any), none_of([quote, '\\']))));
    (quote, content, expect("a closing quote", quote)).take()
}
