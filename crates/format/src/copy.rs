//! Copies records from one frame to another. Handles and times are stored as differences, so bytes cannot be moved.

use crate::api::{Function, Kind, Returns, Scalar};
use crate::record::Tag;
use crate::wire::{Decoder, Encoder, Extent, Malformed};

impl Encoder<'_> {
    /// Writes the record whose tag `from` has just given, with these ticks.
    pub fn copy(&mut self, tag: Tag, ticks: u64, from: &mut Decoder) -> Result<(), Malformed> {
        match tag {
            Tag::Timed => from.timed().map(|(event, times)| self.timed(ticks, event, times)),
            Tag::Untimed => from.untimed().map(|(event, untimed)| self.untimed(ticks, event, untimed)),
            Tag::Fact => from.metadata().map(|record| self.metadata(ticks, record)),
            Tag::Callers => {
                let mut words = Vec::new();
                from.callers(&mut words).map(|()| self.callers(ticks, &words))
            }
            Tag::Enter(_) | Tag::Return | Tag::Succeed | Tag::Hidden => {
                self.begin(tag, ticks);
                match tag {
                    Tag::Enter(function) => self.copy_inputs(function, from),
                    Tag::Return => self.copy_outcome(from),
                    _ => Ok(()),
                }
            }
        }
    }

    fn copy_inputs(&mut self, function: Function, from: &mut Decoder) -> Result<(), Malformed> {
        if function.spec().has_outputs {
            self.number(from.number()?);
        }
        function.params().iter().try_for_each(|param| match param.kind {
            Kind::Scalar(scalar) => self.copy_scalar(scalar, from),
            kind if kind.is_output() => Ok(()),
            kind => self.copy_pointee(kind, from),
        })
    }

    fn copy_outcome(&mut self, from: &mut Decoder) -> Result<(), Malformed> {
        let (function, status) = (Function::from_id(from.number()?).ok_or(Malformed)?, from.signed()?);
        self.number(function as u64);
        self.signed(status);
        if let Returns::Handle(object) = function.spec().returns {
            self.handle(object, from.handle(object)?);
        }
        let kinds = function.params().iter().map(|param| param.kind);
        let mut outputs = kinds.filter(|kind| status == 0 && kind.is_output() && !matches!(kind, Kind::ErrorCode));
        outputs.try_for_each(|kind| self.copy_pointee(kind, from))
    }

    fn copy_pointee(&mut self, kind: Kind, from: &mut Decoder) -> Result<(), Malformed> {
        let extent = from.extent()?;
        let count = if let Extent::Items(count) = extent { count } else { 0 };
        if let (Kind::Text | Kind::Bytes { .. } | Kind::Answer { .. }, Extent::Items(_)) = (kind, extent) {
            return from.take(count).map(|bytes| self.bytes(bytes));
        }
        self.extent(extent);
        (0..count).try_for_each(|position| match kind {
            Kind::Blobs { .. } => self.copy_pointee(Kind::Text, from),
            _ => self.copy_scalar(kind.item(position).ok_or(Malformed)?, from),
        })
    }

    fn copy_scalar(&mut self, scalar: Scalar, from: &mut Decoder) -> Result<(), Malformed> {
        match scalar {
            Scalar::Handle(object) => from.handle(object).map(|handle| self.handle(object, handle)),
            _ => from.number().map(|number| self.number(number)),
        }
    }
}
