//! What an AMDGPU code object, of version 3 or later, says about its kernels. ROCm gives one as a program's binary.

use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use serde::Deserialize;

use super::Resources;

const NT_AMDGPU_METADATA: u32 = 32;
const REGISTER_BYTES: u64 = 4;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vector_registers: Option<u64>,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: Option<u64>,
    /// Scalar registers spill into vector ones, so only vector spills reach memory.
    #[serde(rename = ".vgpr_spill_count")]
    spilled_registers: Option<u64>,
    #[serde(rename = ".group_segment_fixed_size")]
    local_bytes: Option<u64>,
    #[serde(rename = ".private_segment_fixed_size")]
    private_bytes: Option<u64>,
    #[serde(rename = ".wavefront_size")]
    wave_size: Option<u64>,
}

/// A kernel's resources; `None` if the file is no AMDGPU code object, or lacks the kernel.
pub fn resources_from_code_object(elf: &[u8], kernel: &str) -> Option<Resources> {
    let metadata: Metadata = rmp_serde::from_slice(metadata_note(elf)?).ok()?;
    let kernel = metadata.kernels.into_iter().find(|found| found.name == kernel)?;
    Some(Resources {
        vector_registers: kernel.vector_registers,
        scalar_registers: kernel.scalar_registers,
        spill_bytes: kernel.spilled_registers.map(|count| count.saturating_mul(REGISTER_BYTES)),
        local_bytes: kernel.local_bytes,
        private_bytes: kernel.private_bytes,
        wave_size: kernel.wave_size,
    })
}

fn metadata_note(elf: &[u8]) -> Option<&[u8]> {
    let sections = FileHeader64::<LittleEndian>::parse(elf).ok()?.section_headers(LittleEndian, elf).ok()?;
    let lists = sections.iter().filter_map(|section| section.notes(LittleEndian, elf).ok()?);
    let mut notes = lists.flat_map(|list| list.map_while(Result::ok));
    Some(notes.find(|note| note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA)?.desc())
}
