//! Parsing one expression, with explicit stacks.

use opscope_ir::{Attribute, AttributeValue};
use rustc_hash::FxHashMap;

use super::{
    Result,
    calls::{Argument, call},
    fault,
    terms::{Meaning, Operand, Terms},
    tokens::{Kind, Token, Tokens},
};

pub type Bindings<'a> = FxHashMap<&'a str, Meaning<'a>>;

/// A mark, its operator and how tightly it binds.
const BINARY: &[(&str, &str, u8)] =
    &[("+", "Add", 1), ("-", "Sub", 1), ("*", "Mul", 2), ("/", "Div", 2), ("@", "MatMul", 2), ("**", "Power", POWER)];
const NEGATION: u8 = 3;
const POWER: u8 = 4;

/// What waits for the operand being read.
enum Pending<'a> {
    Negation { at: usize },
    Binary { left: Operand<'a>, op: &'static str, strength: u8 },
    Group(Group<'a>),
}

/// Brackets, a list or a call.
struct Group<'a> {
    opener: Token<'a>,
    function: Option<Token<'a>>,
    items: Vec<Argument<'a>>,
    keyword: Option<&'a str>,
}

impl Group<'_> {
    fn closer(&self) -> &'static str {
        if self.opener.text == "(" { ")" } else { "]" }
    }
}

pub struct Parser<'a, 'p> {
    tokens: &'p mut Tokens<'a>,
    terms: &'p mut Terms<'a>,
    bindings: &'p Bindings<'a>,
    pending: Vec<Pending<'a>>,
}

impl<'a, 'p> Parser<'a, 'p> {
    pub fn new(tokens: &'p mut Tokens<'a>, terms: &'p mut Terms<'a>, bindings: &'p Bindings<'a>) -> Self {
        Self { tokens, terms, bindings, pending: Vec::new() }
    }

    /// Reads up to the end of the statement or a comma outside brackets, and takes that too.
    pub fn expression(mut self) -> Result<Operand<'a>> {
        let mut operand = self.operand()?;
        loop {
            let token = self.tokens.take();
            if let Some(&(_, op, strength)) = BINARY.iter().find(|(mark, ..)| token.kind == Kind::Mark(mark)) {
                // Only a power groups to the right.
                let left = self.reduce(operand, strength + u8::from(strength == POWER))?;
                self.pending.push(Pending::Binary { left, op, strength });
                operand = self.operand()?;
                continue;
            }
            operand = self.reduce(operand, 0)?;
            operand = match self.pending.pop() {
                Some(Pending::Group(group)) => self.after_item(group, operand, token)?,
                _ if matches!(token.kind, Kind::End | Kind::Mark(",")) => return Ok(operand),
                _ if matches!(token.text, ")" | "]") => {
                    return fault(token.at, format!("this `{}` closes nothing", token.text));
                }
                _ => return fault(token.at, format!("expected an operator, not {}", token.describe())),
            };
        }
    }

    /// Applies the waiting operators that bind at least this tightly.
    fn reduce(&mut self, mut operand: Operand<'a>, least: u8) -> Result<Operand<'a>> {
        let is_due = |pending: &mut Pending| match pending {
            Pending::Negation { .. } => NEGATION >= least,
            Pending::Binary { strength, .. } => *strength >= least,
            Pending::Group(_) => false,
        };
        loop {
            operand = match self.pending.pop_if(is_due) {
                Some(Pending::Negation { at }) => Operand { meaning: self.terms.negative(operand)?, at },
                Some(Pending::Binary { left, op, .. }) => {
                    Operand { at: left.at, meaning: Meaning::Term(self.terms.binary(op, left, operand)?) }
                }
                _ => return Ok(operand),
            };
        }
    }

    fn after_item(&mut self, mut group: Group<'a>, operand: Operand<'a>, token: Token<'a>) -> Result<Operand<'a>> {
        let closed = token.kind == Kind::Mark(group.closer());
        if closed && group.closer() == ")" && group.function.is_none() && group.items.is_empty() {
            return self.cloned(operand, token);
        }
        group.items.push(Argument { keyword: group.keyword.take(), operand });
        match token.kind {
            _ if closed => self.close(group, token),
            Kind::Mark(",") => {
                self.pending.push(Pending::Group(group));
                self.operand()
            }
            Kind::End => fault(group.opener.at, format!("this `{}` is not closed", group.opener.text)),
            _ => {
                fault(token.at, format!("expected an operator, `,` or `{}`, not {}", group.closer(), token.describe()))
            }
        }
    }

    fn close(&mut self, group: Group<'a>, closer: Token) -> Result<Operand<'a>> {
        let Some(function) = group.function else {
            let items = group.items.into_iter().map(|item| match item.operand.meaning {
                Meaning::Constant(AttributeValue::Ints(_) | AttributeValue::Floats(_) | AttributeValue::List(_)) => {
                    fault(item.operand.at, "a list cannot hold a list")
                }
                _ => item.operand.constant(),
            });
            let list = crate::attribute_list(items.collect::<Result<_>>()?);
            return Ok(Operand { meaning: Meaning::Constant(list), at: group.opener.at });
        };
        let term = call(self.terms, function, group.items)?;
        self.cloned(Operand { meaning: Meaning::Term(term), at: function.at }, closer)
    }

    /// AutoHOOT names a clone by its operand and a counter: `(A+B)0`.
    fn cloned(&mut self, operand: Operand<'a>, closer: Token) -> Result<Operand<'a>> {
        let next = self.tokens.peek(0);
        let Some(copy) = next.text.parse().ok().filter(|_| next.at == closer.at + 1) else { return Ok(operand) };
        self.tokens.take();
        let (at, original) = (operand.at, self.terms.tensor(operand)?);
        let clone = self.terms.apply("Clone", vec![original], vec![Attribute::new("copy", AttributeValue::Int(copy))]);
        Ok(Operand { meaning: Meaning::Term(clone), at })
    }

    /// Reads signs and opening brackets up to the next name, number, string or empty group.
    fn operand(&mut self) -> Result<Operand<'a>> {
        loop {
            let token = self.tokens.take();
            let constant = |value| Ok(Operand { meaning: Meaning::Constant(value), at: token.at });
            match (token.kind, self.pending.last_mut()) {
                (Kind::Mark("-"), _) => self.pending.push(Pending::Negation { at: token.at }),
                (Kind::Mark("+"), _) => {}
                (Kind::Mark("(" | "["), _) => self.open(token, None),
                (Kind::Mark(mark), Some(Pending::Group(group)))
                    if mark == group.closer() && group.keyword.is_none() =>
                {
                    if let Some(Pending::Group(group)) = self.pending.pop() {
                        return self.close(group, token);
                    }
                }
                (Kind::Number, _) => return constant(number(token)?),
                (Kind::String, _) => return constant(AttributeValue::text(&token.text[1..token.text.len() - 1])),
                (Kind::Name, Some(Pending::Group(group))) if group.function.is_some() && self.tokens.skip("=") => {
                    group.keyword = Some(token.text);
                }
                (Kind::Name, _) => {
                    if let Some(operand) = self.name_or_call(token)? {
                        return Ok(operand);
                    }
                }
                _ => return fault(token.at, format!("expected a name, a number or `(`, not {}", token.describe())),
            }
        }
    }

    fn open(&mut self, opener: Token<'a>, function: Option<Token<'a>>) {
        self.pending.push(Pending::Group(Group { opener, function, items: Vec::new(), keyword: None }));
    }

    /// `None` after opening a call. Any module may come before a function: `T.`, `ad.`, `np.linalg.`.
    fn name_or_call(&mut self, first: Token<'a>) -> Result<Option<Operand<'a>>> {
        let mut last = first;
        while self.tokens.peek(1).kind == Kind::Name && self.tokens.skip(".") {
            last = self.tokens.take();
        }
        if self.tokens.is_at(0, "(") {
            let opener = self.tokens.take();
            self.open(opener, Some(last));
            return Ok(None);
        }
        let meaning = match last.text {
            "inf" => Meaning::Constant(AttributeValue::Float(f64::INFINITY)),
            name if last.at != first.at => {
                let function = if name == "T" { "transpose" } else { name };
                return fault(last.at, format!("expected a call, such as T.{function}(A)"));
            }
            "None" => Meaning::Constant(AttributeValue::None),
            name => self.bindings.get(name).cloned().unwrap_or(Meaning::Name(name)),
        };
        Ok(Some(Operand { meaning, at: first.at }))
    }
}

fn number(token: Token) -> Result<AttributeValue> {
    let digits = token.text.replace('_', "");
    let number = digits.parse().map(AttributeValue::Int).or_else(|_| digits.parse().map(AttributeValue::Float));
    number.or_else(|_| fault(token.at, format!("`{}` is not a number", token.text)))
}
