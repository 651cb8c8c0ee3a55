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
    // The values at the two ends of the map.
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

@fragment
fn fragment(point: Point, @builtin(front_facing) front: bool) -> @location(0) vec4f {
    if point.beyond_plane > 0.0 {
        discard;
    }
    // The inside of a closed surface only shows through the cut, where a flat colour reads as the cut face.
    if !front {
        return vec4f(surface.colour.rgb * 0.8, surface.colour.a);
    }
    let normal = normalize(point.normal);
    let key = normalize(vec3f(-0.35, 0.5, 0.8));
    let diffuse = 0.16 + 0.62 * saturate(dot(normal, key)) + 0.26 * saturate(normal.z);
    let gloss = 0.13 * pow(saturate(dot(normal, normalize(key + vec3f(0.0, 0.0, 1.0)))), 40.0);
    // What lies far behind, seen through a hole, is darker.
    let depth = clamp(1.0 - 4.0 * (point.position.z - 0.47), 0.5, 1.0);
    return vec4f(point.colour * diffuse * depth + gloss, surface.colour.a);
}
