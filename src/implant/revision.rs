//! The code that tells one design of a part from another.

use super::Settings;
use crate::mesh::Mesh;
use crate::volume::Field;

/// A checksum of the geometry and the material. It is written as five hexadecimal digits, which are short enough to
/// engrave, and which two designs share once in a million times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Revision {
    pub checksum: u32,
}

impl Revision {
    fn of(parts: &[&[u8]]) -> Self {
        let mut checksum = flate2::Crc::new();
        parts.iter().for_each(|bytes| checksum.update(bytes));
        Self { checksum: checksum.sum() }
    }

    /// `part` is the solid with its holes, and without the engraving that will carry this code.
    pub(super) fn of_part(part: &Field, settings: &Settings) -> Self {
        let place = bytemuck::cast_slice(part.grid.origin.coords.as_slice());
        let engraved = [u8::from(settings.engrave)];
        Self::of(&[bytemuck::cast_slice(&part.values), place, settings.material.name().as_bytes(), &engraved])
    }

    pub(super) fn of_pieces(pieces: impl Iterator<Item = Self>) -> Self {
        let checksums: Vec<u32> = pieces.map(|piece| piece.checksum).collect();
        Self::of(&[bytemuck::cast_slice(&checksums)])
    }

    pub fn of_mesh(mesh: &Mesh) -> Self {
        let vertices: Vec<[f32; 3]> = mesh.vertices.iter().map(|&vertex| vertex.into()).collect();
        Self::of(&[bytemuck::cast_slice(&vertices), bytemuck::cast_slice(&mesh.triangles)])
    }
}

impl std::fmt::Display for Revision {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:05X}", self.checksum >> 12)
    }
}
