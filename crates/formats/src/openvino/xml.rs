//! An XML document as a tree. No entity is defined or fetched.

use std::borrow::Cow;

use opscope_ir::limits;
use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event, attributes::Attributes},
};

use crate::ReadError;

pub struct Element<'a> {
    pub tag: &'a str,
    pub attributes: Vec<(&'a str, Cow<'a, str>)>,
    pub children: Vec<Element<'a>>,
    pub text: Cow<'a, str>,
}

static EMPTY: Element = Element { tag: "", attributes: Vec::new(), children: Vec::new(), text: Cow::Borrowed("") };

impl<'a> Element<'a> {
    /// Empty if it is left out.
    pub fn get(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| *own == name).map_or("", |(_, value)| value)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.get(name).trim().parse().ok()
    }

    pub fn all(&self, tag: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.tag == tag)
    }

    /// Empty if it is left out.
    pub fn child(&self, tag: &str) -> &Self {
        self.children.iter().find(|child| child.tag == tag).unwrap_or(&EMPTY)
    }

    /// `content` is what stands between the angle brackets.
    fn opened(content: &'a str, tag: usize) -> Result<Self, String> {
        let mut attributes = Vec::new();
        for attribute in Attributes::new(content, tag).with_checks(false) {
            let attribute = attribute.map_err(|_| "an attribute is malformed")?;
            let Cow::Borrowed(raw) = attribute.value else { continue };
            attributes.push((attribute.key.0, unescape(raw).unwrap_or(raw.into())));
        }
        Ok(Self { tag: &content[..tag], attributes, children: Vec::new(), text: "".into() })
    }
}

/// Whether the first element has this tag.
pub fn starts_with(text: &str, tag: &str) -> bool {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event() {
            Ok(Event::Start(first) | Event::Empty(first)) => return first.name().0.eq_ignore_ascii_case(tag),
            Ok(Event::Text(space)) if space.trim().is_empty() => {}
            Ok(Event::Decl(_) | Event::Comment(_) | Event::DocType(_) | Event::PI(_)) => {}
            _ => return false,
        }
    }
}

/// The first element, with all that is in it.
pub fn parse(text: &str) -> Result<Element<'_>, ReadError> {
    let (mut reader, mut open) = (Reader::from_str(text), Vec::<Element>::new());
    let fault = |offset: u64, message: &str| ReadError::at(text, text.floor_char_boundary(offset as usize), message);
    loop {
        let offset = reader.buffer_position();
        let opened = |start: &BytesStart| {
            let content = text.get(offset as usize + 1..).and_then(|rest| rest.get(..start.len()));
            let content = content.filter(|content| *content == &**start).ok_or("a tag is malformed".to_owned());
            content.and_then(|it| Element::opened(it, start.name().0.len())).map_err(|it| fault(offset, &it))
        };
        let closed = match reader.read_event() {
            Ok(Event::Start(_)) if open.len() >= limits::NESTING => return Err(ReadError::too_deep("elements")),
            Ok(Event::Start(start)) => {
                open.push(opened(&start)?);
                continue;
            }
            Ok(Event::Empty(start)) => Some(opened(&start)?),
            Ok(Event::End(_)) => open.pop(),
            Ok(Event::Text(content)) => {
                if let Some(element) = open.last_mut().filter(|_| !content.trim().is_empty()) {
                    element.text = content.into_inner();
                }
                continue;
            }
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) if reader.buffer_position() as usize >= text.len() => {
                return Err(ReadError::truncated("this OpenVINO model"));
            }
            Ok(Event::Eof) => return Err(ReadError::truncated("this OpenVINO model")),
            Ok(_) => continue,
            Err(error) => return Err(fault(reader.error_position(), &error.to_string())),
        };
        match (open.last_mut(), closed) {
            (Some(parent), closed) => parent.children.extend(closed),
            (None, root) => return root.ok_or_else(|| fault(offset, "an element is closed that is not open")),
        }
    }
}
