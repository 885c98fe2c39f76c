//! Prints a schema with PyTorch's own spacing.

use std::fmt::{Display, Formatter, Result};

use super::{Alias, Argument, Base, Form, Literal, Return, Schema, SchemaType, Suffix};

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Schema {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(&self.name)?;
        if !self.overload.is_empty() {
            write!(f, ".{}", self.overload)?;
        }
        let ellipsis = |variadic: bool| variadic.then(|| "...".to_owned());
        let mut arguments: Vec<_> = self.arguments.iter().map(Argument::to_string).collect();
        if let Some(first) = self.arguments.iter().position(|argument| argument.keyword_only) {
            arguments.insert(first, "*".to_owned());
        }
        let arguments = joined(arguments.into_iter().chain(ellipsis(self.variadic_arguments)));
        let returns = joined(self.returns.iter().map(Return::to_string).chain(ellipsis(self.variadic_returns)));
        match self.form {
            Form::NameOnly => Ok(()),
            Form::BareReturn => write!(f, "({arguments}) -> {returns}"),
            Form::ParenthesizedReturns => write!(f, "({arguments}) -> ({returns})"),
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} {}", self.ty, self.name)?;
        self.default.as_ref().map_or(Ok(()), |default| write!(f, "={default}"))
    }
}

impl Display for Return {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}{}", self.ty, if self.name.is_empty() { "" } else { " " }, self.name)
    }
}

impl Display for SchemaType {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &self.base {
            Base::Named(name) => f.write_str(name)?,
            Base::Generic(name, parameters) => write!(f, "{name}({})", joined(parameters))?,
            Base::Tuple(elements) => write!(f, "({})", joined(elements))?,
        }
        self.suffixes.iter().try_for_each(|suffix| match suffix {
            Suffix::List(None) => f.write_str("[]"),
            Suffix::List(Some(size)) => write!(f, "[{size}]"),
            Suffix::Optional => f.write_str("?"),
            Suffix::Alias(alias) if alias.before.is_empty() => write!(f, "{alias}"),
            Suffix::Alias(alias) => write!(f, "({alias})"),
        })
    }
}

impl Display for Alias {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{}", self.before.join("|"), if self.writes { "!" } else { "" })?;
        self.after.as_ref().map_or(Ok(()), |after| write!(f, " -> {}", after.join("|")))
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Word(text) | Self::Quoted(text) => f.write_str(text),
            Self::List(items) => write!(f, "[{}]", joined(items)),
        }
    }
}
