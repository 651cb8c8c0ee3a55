//! What the 3D view draws, and in which colours.

use crate::app::assets::PartAssets;
use crate::app::exhibit::Exhibit;
use crate::app::{Session, theme};
use crate::implant::Implant;
use crate::render::{
    BONE_COLOUR, ColourMap, Colouring, GUIDE_COLOUR, IMPLANT_COLOUR, PIECE_COLOURS, REMOVED_COLOUR, Shape, Surface,
};
use crate::volume::Vector;

const STALE_COLOUR: [f32; 3] = [0.5, 0.55, 0.6];
const MISSING_COLOUR: [f32; 3] = [0.9, 0.6, 0.75];
const METAL_COLOUR: [f32; 3] = [0.75, 0.5, 1.0];
const CEMENT_COLOUR: [f32; 3] = [0.5, 0.58, 0.95];
const LOOSE_COLOUR: [f32; 3] = [0.95, 0.55, 0.2];

pub struct Scene<'a> {
    session: &'a Session,
    /// That of the colouring which is shown.
    pub map: Option<ColourMap>,
}

impl<'a> Scene<'a> {
    pub fn of(session: &'a Session) -> Self {
        let colouring = session.controls.colouring;
        let is_shown = session.viewing.exhibit.is_none() && session.has(colouring);
        let thickness_mm = session.implant().map_or(0.0, |implant| implant.measures.thickness_mm);
        Self { session, map: colouring.map(thickness_mm).filter(|_| is_shown) }
    }

    fn plain(&self, shape: &Shape, colour: [f32; 3], opacity: f32) -> Surface {
        let Session { viewing, controls, .. } = self.session;
        let cut = controls.cut_mm.map(|mm| (viewing.crosshair + viewing.cut_normal * mm, viewing.cut_normal));
        Surface { shape: shape.clone(), colour, opacity, offset: Vector::zeros(), map: None, cut, has_terraces: false }
    }

    fn scanned(&self, shape: &Shape, colour: [f32; 3], opacity: f32) -> Surface {
        Surface { has_terraces: true, ..self.plain(shape, colour, opacity) }
    }

    fn map_if(&self, colouring: Colouring) -> Option<ColourMap> {
        self.map.filter(|_| self.session.controls.colouring == colouring)
    }

    fn exhibit(&self, exhibit: &Exhibit) -> Vec<Surface> {
        let slide_mm = self.session.controls.slide_mm;
        let items = exhibit.items.iter();
        items
            .map(|item| Surface {
                offset: item.offset + item.slides_along * slide_mm,
                ..self.plain(&item.shape, item.colour, 1.0)
            })
            .collect()
    }

    fn unless_stale(&self, colour: [f32; 3]) -> [f32; 3] {
        if self.session.case.parts().is_some() { colour } else { STALE_COLOUR }
    }

    /// The last piece slides out first, and furthest.
    fn part(&self, part: &PartAssets) -> Vec<Surface> {
        let controls = &self.session.controls;
        let opacity = controls.layers.implant;
        let is_current = self.session.case.parts().is_some();
        if let Some(preview) = self.session.preview_of(part) {
            return vec![self.plain(preview, IMPLANT_COLOUR, opacity)];
        }
        if let Some((room, map)) = part.room.as_ref().zip(self.map_if(Colouring::Room)).filter(|_| is_current) {
            let offset = part.of.implant.removal * controls.slide_mm;
            return vec![Surface { map: Some(map), offset, ..self.plain(room, IMPLANT_COLOUR, opacity) }];
        }
        let map = self.map.filter(|_| is_current && controls.colouring.is_of_design());
        let bodies = part.bodies.iter().zip(part.of.implant.bodies()).enumerate();
        let surface = |(index, (shape, body)): (usize, (&Shape, &Implant))| {
            let offset = body.removal * controls.slide_mm * (index + 1) as f32 / part.bodies.len() as f32;
            Surface { map, offset, ..self.plain(shape, self.unless_stale(PIECE_COLOURS[index % 2]), opacity) }
        };
        bodies.map(surface).collect()
    }

    fn overlays(&self) -> impl Iterator<Item = Surface> {
        let Session { overlays, controls, .. } = self.session;
        let layers = controls.layers;
        let residual = overlays.reference().zip(self.map_if(Colouring::Residual));
        let skin = theme::lit(theme::SKIN);
        let surfaces = [
            residual
                .map(|(table, map)| Surface { map: Some(map), ..self.scanned(&table.map, BONE_COLOUR, layers.skull) }),
            overlays.mirror().map(|table| self.scanned(&table.shape, theme::lit(theme::MIRROR), layers.mirror)),
            overlays
                .reference()
                .map(|table| self.scanned(&table.shape, theme::lit(theme::REFERENCE), layers.reference)),
            overlays.skin.as_ref().map(|(_, shape)| self.scanned(shape, skin, layers.skin)),
            overlays.repaired().map(|shape| self.scanned(shape, skin, layers.repaired)),
        ];
        surfaces.into_iter().flatten()
    }

    /// From the inside out, which is the order in which see-through surfaces must be drawn.
    pub fn surfaces(&self) -> Vec<Surface> {
        let Session { assets, viewing, controls, .. } = self.session;
        if let Some(exhibit) = &viewing.exhibit {
            return self.exhibit(exhibit);
        }
        let layers = controls.layers;
        let mut surfaces: Vec<Surface> = assets.parts.iter().flat_map(|part| self.part(part)).collect();
        let guides = assets.parts.iter().flat_map(|part| &part.guide);
        surfaces.extend(guides.map(|guide| self.plain(guide, self.unless_stale(GUIDE_COLOUR), layers.guide)));
        if let Some(restored) = &assets.restored {
            let map = self.map_if(Colouring::Bone);
            let bone_maps = restored.bone_maps.iter().filter(|_| map.is_some());
            surfaces.extend(bone_maps.map(|shape| Surface { map, ..self.scanned(shape, BONE_COLOUR, layers.skull) }));
            surfaces.extend(restored.missing.iter().map(|shape| self.plain(shape, MISSING_COLOUR, layers.missing)));
        }
        if let Some(skull) = &assets.skull {
            surfaces.extend(skull.removed.iter().map(|shape| self.scanned(shape, REMOVED_COLOUR, layers.removed)));
            surfaces.extend([
                self.plain(&skull.metal, METAL_COLOUR, layers.metal),
                self.scanned(&skull.cement, CEMENT_COLOUR, layers.cement),
                self.plain(&skull.loose, LOOSE_COLOUR, layers.loose),
                self.scanned(&skull.bone, BONE_COLOUR, layers.skull),
            ]);
        }
        surfaces.extend(self.overlays());
        surfaces
    }
}

impl Session {
    /// Whether there is anything for a colouring to show.
    pub(in crate::app) fn has(&self, colouring: Colouring) -> bool {
        match colouring {
            Colouring::Plain => true,
            Colouring::Room => self.implant().is_some() && !self.case.head.is_mask,
            Colouring::Residual => self.draft.reference.is_some(),
            _ => self.implant().is_some(),
        }
    }
}
