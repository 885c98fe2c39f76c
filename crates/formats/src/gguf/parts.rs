//! A model that is split over files named like `model-00001-of-00003.gguf`. The first holds the metadata.

use opscope_ir::limits;

use super::{Header, Value, values::past_limit};
use crate::{Input, ReadError, locations::folder_of, registry::refusals};

/// After this many parts that cannot be read, no further ones are looked for.
const MOST_FAILURES: usize = 8;

/// A part's file name, around its numbers.
struct Name<'a> {
    stem: &'a str,
    number: u16,
    count: u16,
    extension: &'a str,
}

impl<'a> Name<'a> {
    fn of(input: &'a Input) -> Option<Self> {
        let (front, back) = input.name()[folder_of(input.name()).len()..].rsplit_once("-of-")?;
        let ((stem, number), (count, extension)) = (front.rsplit_once('-')?, back.split_at_checked(5)?);
        Some(Self { stem, number: number.parse().ok()?, count: count.parse().ok()?, extension })
    }

    fn with_number(&self, number: u16) -> String {
        format!("{}-{number:05}-of-{:05}{}", self.stem, self.count, self.extension)
    }
}

/// Those that are no models of their own beside this one. A run of them is enough, as each lists the next.
pub fn later_parts(input: &Input) -> Vec<String> {
    let Some(name) = Name::of(input) else { return Vec::new() };
    (name.number..=name.count).skip(1).take(MOST_FAILURES).map(|number| name.with_number(number)).collect()
}

/// The whole model that `input` is, or is any part of.
pub fn read(input: &Input) -> Result<Header, ReadError> {
    let mut own = Header::read(input)?;
    let Some((number, count)) = place(&own).filter(|&(_, count)| count > 1) else { return Ok(own) };
    let Some(name) = Name::of(input).filter(|name| (name.number, name.count) == (number, count)) else {
        own.faults.push(format!(
            "this is part {number} of {count} of a model, and only its own weights are shown; the others are found \
             only beside a file whose name ends in -{number:05}-of-{count:05}.gguf"
        ));
        return Ok(own);
    };
    let stated = own.get("split.tensors.count").and_then(Value::as_u64);
    let mut whole = Header { metadata: Vec::new(), tensors: Vec::new(), faults: Vec::new(), ..own };
    let (mut own, mut failures) = (Some(own), 0);
    input.will_open((1..=count).map(|other| name.with_number(other)));
    for other in 1..=count {
        let file = name.with_number(other);
        let part = match own.take_if(|_| other == number) {
            Some(own) => Ok(own),
            None if failures >= MOST_FAILURES => continue,
            None => read_part(input, &file, (other, count)),
        };
        match part {
            Ok(part) => add_part(&mut whole, part, &file)?,
            Err(reason) => {
                failures += 1;
                whole.faults.push(format!("the part '{file}' {reason}"));
            }
        }
    }
    if let Some(stated) = stated.filter(|&stated| stated != whole.tensors.len() as u64) {
        let found = whole.tensors.len();
        whole.faults.push(format!("the {count} parts should hold {stated} tensors, and {found} were found"));
    }
    Ok(whole)
}

/// Which part it is, from 1, and of how many.
fn place(header: &Header) -> Option<(u16, u16)> {
    let number = |key| u16::try_from(header.get(key)?.as_u64()?).ok();
    Some((number("split.no")?.checked_add(1)?, number("split.count")?)).filter(|(number, count)| number <= count)
}

fn read_part(beside: &Input, file: &str, expected: (u16, u16)) -> Result<Header, String> {
    let input = beside.open_companion(file)?;
    let part = match super::recognises(&input) {
        true => Header::read(&input),
        false => Err(refusals::identify(&input).unwrap_or_else(|| ReadError::new("it is no GGUF file"))),
    };
    let part = part.map_err(|error| format!("cannot be read: {error}"))?;
    if place(&part) == Some(expected) { Ok(part) } else { Err("says that it is another part".to_owned()) }
}

fn add_part(whole: &mut Header, part: Header, file: &str) -> Result<(), ReadError> {
    if whole.metadata.is_empty() {
        whole.metadata.extend(part.metadata.into_iter().filter(|(key, _)| key != "split.no"));
    }
    whole.tensors.extend(part.tensors);
    whole.faults.extend(part.faults.iter().map(|fault| format!("in the part '{file}', {fault}")));
    if whole.tensors.len() > limits::GGUF_TENSORS {
        return Err(past_limit(&format!("{} tensors", limits::GGUF_TENSORS)));
    }
    Ok(())
}
