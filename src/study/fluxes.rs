//! Volume fluxes through cell faces that are free of divergence.
//!
//! Averaged cell velocities are not, but at a fixed point the net flows along the lattice's links balance
//! in every cell. A diagonal link is shared equally between the two paths round its corner.

use crate::error::Result;
use crate::lattice::d3q19::{Q, VELOCITIES, opposite};
use crate::lattice::field::along;
use crate::lattice::{Field, Layout};

/// Whether the upper face of `cell` along axis `d` bounds an interior cell and is no wall.
#[inline]
pub fn is_open_face(layout: Layout, cell: [usize; 3], d: usize) -> bool {
    layout.step(cell, along(d, 1)).is_some() && (d == 1 || layout.interior().contains(&cell[1]))
}

/// The flux through the upper face of each cell along each axis, from populations after collision. Their
/// ghosts must be filled, which makes a link that ends in a wall carry nothing.
pub fn face_fluxes(populations: &Field<f64>) -> Result<Field<f64>> {
    let layout = populations.layout();
    // A link crosses a face first, or after its sideways step. A straight link does both.
    let links = [0, 1, 2].map(|d| {
        let both_paths = |q: usize| {
            let (c, across) = (VELOCITIES[q], along(d, 1));
            [[[0; 3], c], [[0, 1, 2].map(|axis| across[axis] - c[axis]), across]]
                .map(|[from, to]| [populations.offset(from, q), populations.offset(to, opposite(q))])
        };
        Vec::from_iter((0..Q).filter(|&q| VELOCITIES[q][d] == 1).flat_map(both_paths))
    });
    Field::from_fn(layout, |cell| {
        let (values, first) = (populations.values(), populations.position(cell, 0));
        let net = |&[out, back]: &[isize; 2]| {
            values[first.wrapping_add_signed(out)] - values[first.wrapping_add_signed(back)]
        };
        [0, 1, 2].map(|d| {
            if is_open_face(layout, cell, d) { 0.5 * links[d].iter().map(net).sum::<f64>() } else { 0.0 }
        })
    })
}

/// The transpose of [`face_fluxes`], for one cell. `faces` is zero wherever a face is not open.
pub fn face_fluxes_adjoint(faces: &Field<f64>, cell: [usize; 3]) -> [f64; Q] {
    let (layout, values, first) = (faces.layout(), faces.values(), faces.position(cell, 0));
    let mut links = [0.0; Q];
    for (link, c) in links.iter_mut().zip(VELOCITIES).filter(|(_, c)| layout.step(cell, *c).is_some()) {
        for d in (0..3).filter(|&d| c[d] != 0) {
            let (near, mut far) = (along(d, c[d].min(0)), c);
            far[d] = near[d];
            let face = |step| values[first.wrapping_add_signed(faces.offset(step, d))];
            *link += 0.5 * c[d] as f64 * (face(near) + face(far));
        }
    }
    links
}
