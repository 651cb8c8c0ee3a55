// A lit surface, in one colour or in a colour map, that a plane may cut open. Colours are sRGB.

struct Surface {
    clip_from_lps: mat4x4f,
    view_from_lps: mat4x4f,
    colour: vec4f,
    offset: vec4f,
    // What lies on the positive side of this plane is cut away.
    plane: vec4f,
    // Picks one of a vertex's four values, or none.
    channel: vec4f,
    // The values at the two ends of the map, and whether the surface has terraces to hide.
    range: vec4f,
    map: array<vec4f, 5>,
}

@group(0) @binding(0) var<uniform> surface: Surface;

// A vertex holds this where it has no value.
const NO_VALUE = 1000.0;

struct Point {
    @builtin(position) @invariant position: vec4f,
    @location(0) normal: vec3f,
    @location(1) beyond_plane: f32,
    @location(2) colour: vec3f,
}

@vertex
fn vertex(@location(0) position: vec3f, @location(1) normal: vec4f, @location(2) values: vec4f) -> Point {
    let lps = vec4f(position + surface.offset.xyz, 1.0);
    var colour = surface.colour.rgb;
    if any(surface.channel != vec4f(0.0)) {
        let value = dot(values, surface.channel);
        let at = 3.999 * saturate((value - surface.range.x) / (surface.range.y - surface.range.x));
        colour = select(mix(surface.map[u32(at)].rgb, surface.map[u32(at) + 1u].rgb, fract(at)), vec3f(0.55), value >= NO_VALUE);
    }
    return Point(surface.clip_from_lps * lps, (surface.view_from_lps * vec4f(normal.xyz, 0.0)).xyz, dot(surface.plane, lps), colour);
}

struct Fragment {
    @location(0) colour: vec4f,
    // For `finish.wgsl`: the normal's x and y, the millimetres towards the viewer, and whether it has terraces.
    @location(1) relief: vec4f,
}

// As in `camera.rs`.
const DEPTH_MM = 500.0;

@fragment
fn fragment(point: Point, @builtin(front_facing) front: bool) -> Fragment {
    if point.beyond_plane > 0.0 {
        discard;
    }
    let towards_mm = (1.0 - 2.0 * point.position.z) * DEPTH_MM;
    // The inside of a closed surface only shows through the cut, where a flat colour reads as the cut face.
    if !front {
        return Fragment(vec4f(surface.colour.rgb * 0.8, surface.colour.a), vec4f(0.0, 0.0, DEPTH_MM, 0.0));
    }
    let normal = normalize(point.normal);
    let gloss = 0.13 * (1.0 - 0.7 * surface.range.z) * pow(saturate(dot(normal, normalize(KEY + vec3f(0.0, 0.0, 1.0)))), 40.0);
    // What lies far behind, seen through a hole, is darker.
    let depth = clamp(0.88 + towards_mm / 250.0, 0.5, 1.0);
    let colour = vec4f(point.colour * diffuse(normal) * depth + gloss, surface.colour.a);
    return Fragment(colour, vec4f(normal.xy, towards_mm, surface.range.z));
}
