//! OpenCL names an image and a sampler apart. CUDA has one object for each pair, which comes from the table.

use clscope_format::capture::Sampler;

use super::adapt::{Adapter, Slot};
use super::{Instruction, Passed, names};

/// In `.target`.
pub const INDEPENDENT: &str = ", texmode_independent";

const ADDRESS_CLAMP_TO_EDGE: u32 = 0x1131;
const ADDRESS_CLAMP: u32 = 0x1132;
const ADDRESS_REPEAT: u32 = 0x1133;
const ADDRESS_MIRRORED_REPEAT: u32 = 0x1134;
const FILTER_NEAREST: u32 = 0x1140;
const FILTER_LINEAR: u32 = 0x1141;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    Argument(usize),
    /// Written in the source.
    Fixed(Sampler),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageFact {
    Width,
    Height,
    Depth,
    Layers,
    ChannelOrder,
    ChannelType,
}

impl Sampling {
    /// A sampler's `CUaddress_mode` and `CUfilter_mode`.
    pub fn modes(sampler: Sampler) -> (u32, u32) {
        let addressing = [ADDRESS_REPEAT, ADDRESS_CLAMP_TO_EDGE, ADDRESS_MIRRORED_REPEAT, ADDRESS_CLAMP];
        let mode = addressing.iter().position(|&mode| mode == sampler.addressing).unwrap_or(0);
        (mode as u32, (sampler.filter == FILTER_LINEAR).into())
    }
}

impl Adapter<'_> {
    pub(super) fn image_instruction(&mut self, instruction: &Instruction<'_>) -> Result<String, String> {
        let Instruction { text, opcode, operands, .. } = *instruction;
        let unknown = || {
            "it chooses an image or a sampler as it runs, or passes one to a function that is not inlined".to_owned()
        };
        let (before, inside) = text.split_once('[').ok_or_else(unknown)?;
        let (objects, coordinates) = inside.split_at(inside.find(['{', ']']).ok_or_else(unknown)?);
        let mut objects = names(objects);
        let image = objects.next().and_then(|name| self.argument(name)).ok_or_else(unknown)?;

        let mut parts = opcode.split('.');
        let slot = match parts.next() {
            Some("txq" | "suq") => {
                let fact = match parts.next() {
                    Some("width") => ImageFact::Width,
                    Some("height") => ImageFact::Height,
                    Some("depth") => ImageFact::Depth,
                    Some("array_size") => ImageFact::Layers,
                    Some("channel_order") => ImageFact::ChannelOrder,
                    Some("channel_data_type") => ImageFact::ChannelType,
                    _ => return Err(format!("its PTX has `{opcode}`, whose meaning is unknown")),
                };
                let (predicate, target) =
                    (&text[..text.find(opcode).unwrap_or(0)], names(operands).next().unwrap_or_default());
                return Ok(format!("{predicate}ld.const.b32 {target}, {};", self.address(Slot::Fact(image, fact))));
            }
            Some("suld" | "sust") => Slot::Surface(image),
            _ => Slot::Texture(image, objects.next().and_then(|name| self.sampling(name)).ok_or_else(unknown)?),
        };
        let (conversion, before, coordinates) = with_float_coordinates(opcode, before, coordinates)
            .unwrap_or_else(|| (String::new(), before.to_owned(), coordinates.to_owned()));
        Ok(format!(
            "{{ .reg .b64 image; ld.const.b64 image, {}; {conversion}{before}[image, {coordinates}; }}",
            self.address(slot)
        ))
    }

    fn argument(&self, name: &str) -> Option<usize> {
        self.kernel.parameters.iter().position(|parameter| parameter.kind == Passed::Image && parameter.name == name)
    }

    fn sampling(&self, name: &str) -> Option<Sampling> {
        let declares =
            |line: &&&str| line.split_once(".samplerref").is_some_and(|(_, rest)| names(rest).next() == Some(name));
        self.argument(name).map(Sampling::Argument).or_else(|| {
            let declaration = self.module.lines.iter().find(declares)?;
            let value = |key| names(declaration).skip_while(|&word| word != key).nth(1);
            Some(Sampling::Fixed(Sampler {
                normalized: value("force_unnormalized_coords") != Some("1"),
                addressing: match value("addr_mode_0") {
                    Some("clamp_to_edge") => ADDRESS_CLAMP_TO_EDGE,
                    Some("clamp_to_border" | "clamp_ogl") => ADDRESS_CLAMP,
                    Some("mirror") => ADDRESS_MIRRORED_REPEAT,
                    _ => ADDRESS_REPEAT,
                },
                filter: if value("filter_mode") == Some("linear") { FILTER_LINEAR } else { FILTER_NEAREST },
            }))
        })
    }
}

/// Under CUDA, a read at integer coordinates ignores the sampler's addressing mode. Returns instructions that convert
/// them, and the read's two ends as they then are. An image over a buffer takes only integers, and has no edge.
fn with_float_coordinates(opcode: &str, before: &str, coordinates: &str) -> Option<(String, String, String)> {
    let stem = opcode.strip_suffix(".s32").filter(|stem| stem.starts_with("tex.") && !stem.starts_with("tex.1d"))?;
    let (list, rest) = coordinates.strip_prefix('{')?.split_once('}')?;
    let (mut conversion, mut converted) = (".reg .f32 at<4>; ".to_owned(), Vec::new());
    for (index, coordinate) in list.split(',').map(str::trim).enumerate() {
        let is_layer = index == 0 && stem.starts_with("tex.a");
        conversion.extend((!is_layer).then(|| format!("cvt.rn.f32.s32 at{index}, {coordinate}; ")));
        converted.push(if is_layer { coordinate.to_owned() } else { format!("at{index}") });
    }
    Some((
        conversion,
        before.replacen(opcode, &format!("{stem}.f32"), 1),
        format!("{{{}}}{rest}", converted.join(", ")),
    ))
}
