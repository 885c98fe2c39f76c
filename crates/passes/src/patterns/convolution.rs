//! Convolutions with what follows them, and squeeze-and-excite.

use opscope_ir::{Kind, NodeId, Origin, Reduction};
use opscope_ops::settings::Settings;
use smallvec::smallvec;

use super::{
    Level, Match, Part,
    layers::{Found, bias, fused_activation},
    matcher::{
        Name,
        Pattern::{self, AnyOf, Layer, Mean, Named, Op, Rearranged},
    },
    network::{Network, Nodes, is_conversion},
    part::{Convolution, Linear},
    spellings::{MUL, X},
};

/// An image has no more channels than this, and a spectrogram or a video's latent few more.
const IMAGE_CHANNELS: i64 = 16;

const POOLED: Pattern =
    Named(Name::Mean, &AnyOf(&[Op(Kind::Pool(Reduction::Mean), &[X]), Mean(&X), Op(Kind::Resize, &[X])]));
const SQUEEZED: Pattern = Named(Name::First, &Layer(Part::projects, &Rearranged(&POOLED)));
const NORMALIZED: Pattern = AnyOf(&[Layer(Part::normalizes, &SQUEEZED), SQUEEZED]);
const BOTTLENECK: Pattern = AnyOf(&[Layer(Part::activates, &NORMALIZED), NORMALIZED]);
const GATE: Pattern = Rearranged(&AnyOf(&[
    Named(Name::Second, &Layer(ends_in_gate, &BOTTLENECK)),
    Layer(is_gate, &Rearranged(&Named(Name::Second, &Layer(Part::projects, &BOTTLENECK)))),
]));
const SQUEEZE_EXCITATION: Pattern = Op(MUL, &[AnyOf(&[GATE, Op(Kind::Broadcast, &[GATE])]), X]);

fn is_gate(part: &Part) -> bool {
    matches!(part, Part::Activation { function: "Sigmoid" | "Hardsigmoid" })
}

fn ends_in_gate(part: &Part) -> bool {
    let (Part::Linear(Linear { activation, .. }) | Part::Convolution(Convolution { activation, .. })) = part else {
        return false;
    };
    activation.is_some_and(|function| is_gate(&Part::Activation { function }))
}

pub fn layer(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let (settings, mixed) = match network.shapes.settings(network.model, node)? {
        Settings::Convolution(settings) => (settings, None),
        Settings::SeparableConvolution { depthwise, outputs } => (depthwise, Some(outputs.fixed()?)),
        _ => return None,
    };
    let (windows, groups, transposed) = (&settings.windows, settings.groups, settings.transposed.is_some());
    let (whole, grouped) = (settings.filter.first()?.fixed()?, settings.filter.get(1)?.fixed()?.checked_mul(groups)?);
    let (inputs, outputs) = if transposed { (whole, grouped) } else { (grouped, mixed.unwrap_or(whole)) };
    let input = network.model[node].input(settings.input)?;
    let kernel: Vec<_> = windows.iter().map(|window| window.kernel.fixed()).collect::<Option<_>>()?;
    let stride: Vec<_> = windows.iter().map(|window| window.stride).collect();
    let reads_image =
        inputs <= IMAGE_CHANNELS && matches!(network.model[network.before_layout(input)].origin, Origin::Input);
    let convolution = Convolution {
        patches: reads_image && !transposed && kernel == stride && kernel.iter().filter(|&&side| side > 1).count() > 1,
        kernel,
        stride,
        dilation: windows.iter().map(|window| window.dilation).collect(),
        depthwise: groups > 1 && groups == inputs,
        separable: mixed.is_some(),
        transposed,
        groups,
        inputs,
        outputs,
        normalization: None,
        activation: fused_activation(network, node),
    };
    let mut nodes: Nodes = smallvec![node];
    nodes.extend(bias(network, node, outputs));
    Some((Part::Convolution(convolution), nodes, input))
}

/// An image's channels are split into groups, the two axes swap, and they become one again.
pub fn shuffle(network: &Network<'_>, node: NodeId) -> Option<Found> {
    let grouped = network.model[node].input(0).filter(|&it| network.shape(it).is_some_and(|it| it.len() == 5))?;
    let Settings::Transpose { order } = network.shapes.settings(network.model, node)? else { return None };
    order.filter(|order| order[..] == [0, 2, 1, 3, 4])?;
    let mut nodes: Nodes = smallvec![node];
    let split = network.maker(grouped).filter(|&it| network.kind(it) == Kind::Reshape)?;
    let merge = network.next(node, is_conversion, &mut nodes).filter(|&it| network.kind(it) == Kind::Reshape)?;
    let input = network.model[split].input(0)?;
    let image = network
        .shape(input)
        .filter(|it| it.len() == 4 && network.shape(grouped).is_some_and(|all| all[3..] == it[2..]))?;
    nodes.extend([split, merge]);
    (network.shape(network.model[merge].output(0)?)? == image).then_some((
        Part::ChannelShuffle { groups: network.length(grouped, 4)? },
        nodes,
        input,
    ))
}

pub fn find(network: &Network<'_>, nodes: &[NodeId]) -> Vec<Match> {
    let found = nodes.iter().filter_map(|&node| match network.kind(node) {
        Kind::Convolution => chain(network, node),
        MUL if network.layer_of(node).is_none() => squeeze_excitation(network, node),
        _ => None,
    });
    found.collect()
}

/// A convolution with its normalization, its activation or both.
fn chain(network: &Network<'_>, node: NodeId) -> Option<Match> {
    let layer = network.layer_of(node)?;
    let Part::Convolution(convolution) = &*layer.part else { return None };
    let (mut convolution, mut nodes, mut last) = (convolution.clone(), layer.nodes.clone(), layer.last);
    // A causal convolution is padded on both sides and cut back.
    let is_sequence = convolution.kernel.len() == 1;
    let skips = |kind| is_conversion(kind) || (kind == Kind::Slice && is_sequence);
    let mut readings = Vec::new();
    while convolution.activation.is_none() {
        let mut more = nodes.clone();
        match network.layer_after(last, skips, &mut more).map(|next| (&*next.part, next.last)) {
            Some((Part::Activation { function }, _)) => convolution.activation = Some(function),
            Some((Part::Normalization(next), end)) if convolution.normalization.is_none() && next.groups.is_none() => {
                (convolution.normalization, last) = (Some(next.method), end);
            }
            None if convolution.normalization.is_none() => {
                let Some([scale, shift]) = affine(network, last, convolution.outputs) else { break };
                more = nodes.iter().copied().chain([scale, shift]).collect();
                (convolution.normalization, last) = (Some("Affine"), shift);
            }
            _ => break,
        }
        nodes = more;
        readings.insert(0, network.reading(Part::Convolution(convolution.clone()), nodes.clone()));
    }
    (!readings.is_empty()).then_some(Match { level: Level::Chain, anchor: node, readings })
}

/// A scale and a shift for each channel, which is all that is left of a frozen batch normalization.
fn affine(network: &Network<'_>, node: NodeId, channels: i64) -> Option<[NodeId; 2]> {
    let scale = network.only_reader(node).filter(|&next| network.kind(next) == MUL)?;
    network.fixed(scale).find(|&factor| network.is_vector(factor))?;
    bias(network, scale, channels).map(|shift| [scale, shift])
}

fn squeeze_excitation(network: &Network<'_>, node: NodeId) -> Option<Match> {
    let captures = SQUEEZE_EXCITATION.at(network, node)?;
    let (channels, hidden) = captures.layer(network, Name::First)?.part.widths()?;
    let pooled = network.shape(captures.value(Name::Mean)?)?;
    let is_global = pooled.iter().skip(1).filter(|length| length.fixed() != Some(1)).count() <= 1;
    let reading = network.reading(Part::SqueezeExcitation { channels, hidden }, captures.nodes.clone());
    (is_global && captures.layer(network, Name::Second)?.part.widths()? == (hidden, channels)).then(|| Match {
        level: Level::Block,
        anchor: node,
        readings: vec![reading],
    })
}
