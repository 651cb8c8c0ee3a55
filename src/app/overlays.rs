//! What is laid over the head only on request: the mirrored side, the earlier scan, other contours, and the skin.

use std::sync::Arc;

use super::Session;
use crate::case::{Parts, Restoration, SkullResult};
use crate::complete::Pose;
use crate::implant::{ContourSource, DesignError, Site};
use crate::mesh::Mesh;
use crate::region::dome::Dome;
use crate::render::{Colouring, Renderer, Shape};
use crate::scalp;
use crate::template::{Midplane, Template};
use crate::volume::{Field, Point};

/// A result that counts as the same only while it is that very one.
struct Same<T>(Arc<T>);

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// A value, for as long as what it was made from stays the same.
pub struct Kept<K, V>(Option<(K, V)>);

impl<K, V> Default for Kept<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Kept<K, V> {
    /// With no `from`, it is not wanted.
    fn update(&mut self, from: Option<K>, make: impl FnOnce(&K) -> V) {
        if self.0.as_ref().map(|(own, _)| own) != from.as_ref() {
            self.0 = from.map(|from| {
                let value = make(&from);
                (from, value)
            });
        }
    }

    fn get(&self) -> Option<&V> {
        self.0.as_ref().map(|(_, value)| value)
    }
}

/// A template's outer table.
pub struct Table {
    pub shape: Shape,
    /// Only where the patient has bone too, a little over that, with how far the template stands over it.
    pub map: Shape,
    /// For the mirror: where its plane cuts the table.
    pub midline: Vec<[Point; 2]>,
}

/// The contour that a source would give the selected part, and the furthest that it lies from the model's.
pub type Candidate = (ContourSource, Result<(Shape, f32), DesignError>);

/// A restoration, the index of one of its regions, and the mirror and the reference.
type Compared = (Same<Restoration>, usize, [Option<Template>; 2]);

#[derive(Default)]
pub struct Overlays {
    mirror: Kept<(Same<SkullResult>, Template), Table>,
    reference: Kept<(Same<SkullResult>, Template), Table>,
    candidates: Kept<Compared, Vec<Candidate>>,
    /// A job makes it, when it is first wanted.
    pub skin: Option<(Mesh, Shape)>,
    repaired: Kept<Same<Parts>, Shape>,
}

impl Overlays {
    pub fn mirror(&self) -> Option<&Table> {
        self.mirror.get()
    }

    pub fn reference(&self) -> Option<&Table> {
        self.reference.get()
    }

    pub fn candidates(&self) -> &[Candidate] {
        self.candidates.get().map_or(&[], Vec::as_slice)
    }

    pub fn repaired(&self) -> Option<&Shape> {
        self.repaired.get()
    }
}

fn table(template: &Template, skull: &SkullResult, pose: &Pose, renderer: &Renderer) -> Table {
    /// Clears the bone's ripple between two rays.
    const LIFT_MM: f32 = 0.6;
    let dome = Dome::of(pose);
    let radii = dome.outer_table(template.bone(skull.measured(), pose));
    let own = dome.outer_table(skull.measured().field.sampler(Field::OUTSIDE_MM));
    let heights = radii.zip(&own, |template, own| template - own);
    let map = dome.surface(&own.zip(&heights, |own, height| if height.is_nan() { f32::NAN } else { own + LIFT_MM }));
    let values: Vec<f32> = map.vertices.iter().map(|&at| dome.value_at(&heights, at).unwrap_or(f32::NAN)).collect();
    let surface = dome.surface(&radii);
    let midline = |midplane: &Midplane| {
        let (through, normal) = midplane.plane(pose);
        surface.section(through, normal)
    };
    Table {
        midline: if let Template::Mirror(midplane) = template { midline(midplane) } else { Vec::new() },
        map: renderer.shape(map, &[&values]),
        shape: renderer.shape(surface, &[]),
    }
}

fn candidates(
    restoration: &Restoration,
    index: usize,
    templates: &[Option<Template>; 2],
    renderer: &Renderer,
) -> Vec<Candidate> {
    let Some(site) = restoration.site(index) else { return Vec::new() };
    let shown = |site: &Site| (renderer.shape(site.contour_surface(), &[]), site.from_model_mm.unwrap_or(0.0));
    let following = |(source, template): (ContourSource, &Option<Template>)| {
        Some((source, site.following(template.as_ref()?, restoration.host()).map(|site| shown(&site))))
    };
    let others = [ContourSource::Mirror, ContourSource::Reference].into_iter().zip(templates).filter_map(following);
    [(ContourSource::Model, Ok(shown(site)))].into_iter().chain(others).collect()
}

impl Session {
    pub(super) fn wants_skin(&self) -> bool {
        !self.case.head.is_mask && self.controls.layers.skin + self.controls.layers.repaired > 0.0
    }

    pub(super) fn update_overlays(&mut self, renderer: &Renderer) {
        let Self { case, controls, overlays, draft, selected, .. } = self;
        let Some(survey) = &case.results.survey else { return };
        let pose = survey.pose();
        let of = |source, is_wanted: bool| {
            draft.template(source).filter(|_| is_wanted).map(|own| (Same(survey.skull.clone()), own))
        };
        let table = |(skull, template): &(Same<SkullResult>, Template)| table(template, &skull.0, pose, renderer);
        overlays.mirror.update(of(ContourSource::Mirror, controls.layers.mirror > 0.0), table);
        let shows_reference = controls.layers.reference > 0.0 || controls.colouring == Colouring::Residual;
        overlays.reference.update(of(ContourSource::Reference, shows_reference), table);

        let templates = [ContourSource::Mirror, ContourSource::Reference].map(|source| case.plan().template(source));
        let compared = case.results.restoration.clone().filter(|_| controls.compares_contours);
        let compared = compared.map(|restoration| (Same(restoration), *selected, templates));
        overlays.candidates.update(compared, |(restoration, index, templates)| {
            candidates(&restoration.0, *index, templates, renderer)
        });

        let Some((skin, _)) = &overlays.skin else { return };
        let parts = case.results.parts.clone().filter(|_| controls.layers.repaired > 0.0).map(Same);
        overlays.repaired.update(parts, |parts| {
            let covers: Vec<_> = parts.0.iter().filter_map(|(_, part)| part.cover.as_deref()).collect();
            renderer.shape(scalp::repaired_skin(skin, &covers, pose), &[])
        });
    }
}
