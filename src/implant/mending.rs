//! Where bone has pierced a part or ground it thin beside its edge, the edge is drawn back before the part is refused.

use super::outline::Blank;
use super::site::Site;
use super::{Edit, Fault, Implant, Settings, edge};
use crate::volume::Point;

/// A flaw that lies further in is no matter of the edge, and the user must decide about it.
const FURTHEST_MM: f32 = 8.0;
/// How far past a flaw the edge is drawn back.
const CLEAR_MM: f32 = 2.5;

/// A bite out of the edge that takes a flaw along.
fn bite(implant: &Implant, site: &Site, flaw: Point) -> Option<Edit> {
    let flaw = site.on_contour(flaw);
    let rim = implant.rim.iter().map(|point| site.on_contour(point.at));
    let at = rim.min_by(|a, b| (a - flaw).norm().total_cmp(&(b - flaw).norm()))?;
    let depth_mm = (at - flaw).norm();
    (depth_mm < FURTHEST_MM).then(|| Edit::Trim { at: at.lerp(&flaw, 0.5), radius_mm: depth_mm / 2.0 + CLEAR_MM })
}

/// The trims that may mend a part's faults. The checks know nothing of them, so they cannot excuse an open region.
pub fn trims(implant: &Implant, site: &Site, blank: &Blank, settings: &Settings) -> Vec<Edit> {
    let flaws = |fault: &Fault| match *fault {
        Fault::Thin { at, .. } => vec![at],
        Fault::Tunnels { .. } => edge::weak_spots(&implant.blank, site, blank, settings.least_edge_mm),
        _ => Vec::new(),
    };
    implant.faults.iter().flat_map(flaws).filter_map(|flaw| bite(implant, site, flaw)).collect()
}
