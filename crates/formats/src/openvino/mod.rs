//! OpenVINO's IR: a graph as XML, with its constants in a `.bin` file of the same name.

mod attributes;
mod bodies;
mod compression;
mod constants;
mod graph;
mod inputs;
mod modules;
mod roles;
mod xml;

use opscope_ir::{GraphId, Metadata, Opset, Uses};

use self::{constants::Constants, graph::Builder, xml::Element};
use crate::{Claim, Input, Loaded, ReadError, ReadOptions, is_named_as_model};

const FORMAT: &str = "openvino";

/// Earlier versions have other layers, and OpenVINO itself has not read them since 2020.
const FIRST_VERSION: i64 = 10;

/// What Optimum calls a model, beside which it saves tokenizers in the same format.
const USUAL_NAME: &str = "openvino_model.xml";

pub fn recognises(input: &Input) -> bool {
    input.head_text().is_some_and(|text| xml::starts_with(&text, "net"))
}

/// Other XML files are common, so one counts only with its weights. A model in another format comes first.
pub fn claims(members: &[String]) -> Option<Claim> {
    let has_weights =
        |name: &&String| name.strip_suffix(".xml").is_some_and(|stem| members.contains(&format!("{stem}.bin")));
    let models: Vec<_> = members.iter().filter(has_weights).collect();
    let chosen = models.iter().find(|name| models.len() == 1 || **name == USUAL_NAME)?;
    (!members.iter().any(|member| is_named_as_model(member))).then(|| Claim::File((*chosen).clone()))
}

pub fn read(input: &Input, _: &ReadOptions) -> Result<Loaded, ReadError> {
    let text = input.text().ok_or_else(|| damaged("it is not all text"))?;
    let net = xml::parse(&text)?;
    if let Some(version) = net.number("version").or(net.number("Version")).filter(|&it| it < FIRST_VERSION) {
        let message = format!("this is version {version} of OpenVINO's IR, and opscope reads version 10 and later");
        return Err(
            ReadError::new(message).with_hint("open the model that it was converted from, or convert that again")
        );
    } else if net.child("layers").children.is_empty() {
        return Err(ReadError::new("this OpenVINO model holds no layers"));
    }
    let mut builder = Builder::new(Constants::new(input, &net));
    let results = builder.graph(&net, GraphId::MAIN, &Default::default())?;
    let opset = builder.newest_opset;
    let mut loaded = builder.finish(&results);
    let model = &mut loaded.model;
    inputs::name_dimensions(model);
    let uses = Uses::new(model);
    compression::fold(model, &uses);
    roles::assign(model, &uses);
    modules::assign(model)?;
    model.metadata.opsets.extend(opset.map(|version| Opset { domain: FORMAT.to_owned(), version }));
    describe(&mut model.metadata, &net);
    Ok(loaded)
}

fn damaged(clause: &str) -> ReadError {
    ReadError::new(format!("this OpenVINO model is damaged: {clause}")).with_hint("fetch or convert the model again")
}

fn describe(metadata: &mut Metadata, net: &Element) {
    /// Longer ones are dumps of a tool's whole configuration.
    const LONGEST: usize = 200;
    net.get("version").clone_into(&mut metadata.format_version);
    let sections = [net.child("rt_info"), net.child("meta_data")];
    let mut waiting: Vec<_> = sections.iter().flat_map(|it| &it.children).rev().map(|it| (String::new(), it)).collect();
    while let Some((path, entry)) = waiting.pop() {
        let name = format!("{path}{}", Some(entry.get("name")).filter(|it| !it.is_empty()).unwrap_or(entry.tag));
        match (name.as_str(), entry.get("value")) {
            ("Runtime_version" | "MO_version" | "OpenVINO Runtime", version) => {
                metadata.producer = format!("OpenVINO {}", version.split('-').next().unwrap_or_default());
            }
            // It lists every option, whether or not it was given.
            ("cli_parameters", _) => {}
            _ if name.len() > LONGEST => {}
            (_, "") => waiting.extend(entry.children.iter().rev().map(|inner| (format!("{name}."), inner))),
            (_, value) => metadata.properties.extend((value.len() <= LONGEST).then(|| (name, value.to_owned()))),
        }
    }
}
