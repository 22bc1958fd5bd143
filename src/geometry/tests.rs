use std::f64::consts::PI;

use fastrand::Rng;

use super::*;

fn unit_grid(cells: usize) -> Grid {
    Grid { origin: Point::zeros(), cell_size: 1.0, shape: [cells, cells + 1, cells + 2] }
}

fn bounds(min: [f64; 3], max: [f64; 3]) -> Bounds {
    Bounds { min: min.into(), max: max.into() }
}

fn random_point(rng: &mut Rng, size: f64) -> Point {
    Point::from_fn(|_, _| rng.f64() * size)
}

fn random_box(rng: &mut Rng) -> Bounds {
    let min = random_point(rng, 5.0).add_scalar(-1.0);
    let max = (min + random_point(rng, 4.0)).add_scalar(0.8);
    // Half of the faces lie on a grid plane or a plane of cell centres.
    let mut snap = |x: f64| if rng.bool() { (2.0 * x).round() / 2.0 } else { x };
    Bounds { min: min.map(&mut snap), max: max.map(&mut snap) }
}

fn box_triangles(Bounds { min, max }: Bounds) -> Vec<Triangle> {
    let side = |axis: usize, high: bool| {
        let corner = |u: bool, v: bool| {
            let mut point = min;
            for (axis, is_high) in [(axis, high), ((axis + 1) % 3, u), ((axis + 2) % 3, v)] {
                point[axis] = if is_high { max[axis] } else { min[axis] };
            }
            point
        };
        let [a, b, c, d] =
            [corner(false, false), corner(high, !high), corner(true, true), corner(!high, high)];
        [[a, b, c], [a, c, d]]
    };
    (0..3).flat_map(|axis| [side(axis, false), side(axis, true)]).flatten().collect()
}

fn ball_triangles(center: Point, radius: f64, rings: usize) -> Vec<Triangle> {
    let at = |ring: usize, step: usize| {
        let (polar, around) = (PI * ring as f64 / rings as f64, PI * step as f64 / rings as f64);
        center + Point::new(polar.sin() * around.cos(), polar.sin() * around.sin(), polar.cos()) * radius
    };
    let quad =
        |r, s| [[at(r, s), at(r + 1, s), at(r + 1, s + 1)], [at(r, s), at(r + 1, s + 1), at(r, s + 1)]];
    (0..rings).flat_map(|ring| (0..2 * rings).flat_map(move |step| quad(ring, step))).collect()
}

fn meshed(triangles: &[Triangle]) -> Body {
    Body::Mesh(Mesh::new(triangles).unwrap())
}

fn boxes(parts: &[Bounds]) -> Body {
    Body::Shape(Shape::Or(parts.iter().copied().map(Shape::Box).collect()))
}

fn volume(body: &Body, grid: &Grid) -> f64 {
    body.fractions(grid).iter().sum::<f64>() * grid.cell_size.powi(3)
}

fn largest_difference(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

#[test]
fn two_overlapping_boxes_fill_cells_exactly() {
    let (mut rng, grid) = (Rng::with_seed(1), unit_grid(6));
    for _ in 0..100 {
        let (a, b) = (random_box(&mut rng), random_box(&mut rng));
        let exact = |index: usize| {
            let cell = Bounds::around([&grid.centre(grid.cell(index))]).grown(0.5);
            let filled = |part: Bounds| part.overlap(cell).size().map(|length| length.max(0.0)).product();
            filled(a) + filled(b) - filled(a.overlap(b))
        };
        let exact: Vec<_> = (0..grid.cells()).map(exact).collect();
        assert!(largest_difference(&boxes(&[a, b]).fractions(&grid), &exact) < 1e-10, "{a} and {b}");
    }
}

#[test]
fn curved_and_slanted_shapes_have_their_volumes() {
    let (mut rng, grid) = (Rng::with_seed(2), unit_grid(14));
    let axes = [Point::x(), Point::y(), Point::z(), Point::new(1.0, 1.0, 0.0), Point::new(1.0, -2.0, 3.0)];
    for axis in axes {
        let center = random_point(&mut rng, 1.0).add_scalar(6.5);
        let ball = Shape::sphere(center, 4.0).unwrap();
        let tube = Cylinder { center, axis, radius: 4.0, inner: 2.0, half_length: 3.3 };
        let half = Shape::And(vec![ball.clone(), Shape::halfspace(center, axis).unwrap()]);
        let hollow = Shape::And(vec![ball, Shape::Not(Box::new(Shape::sphere(center, 2.0).unwrap()))]);
        let cases = [
            (Shape::cylinder(tube).unwrap(), PI * 12.0 * 6.6),
            (half, PI * 128.0 / 3.0),
            (hollow, PI * 224.0 / 3.0),
        ];
        for (shape, exact) in cases {
            let found = volume(&Body::Shape(shape.clone()), &grid);
            assert!((found / exact - 1.0).abs() < 1e-3, "{shape:?}: {found}, not {exact}");
        }
    }
}

#[test]
fn a_growing_rod_gains_volume_at_the_rate_of_its_surface() {
    let grid = unit_grid(10);
    for axis in [Point::x(), Point::y(), Point::z()] {
        let rod = |radius: f64| {
            let rod = Cylinder { center: Point::repeat(5.2), axis, radius, inner: 0.0, half_length: 2.0 };
            volume(&Body::Shape(Shape::cylinder(rod).unwrap()), &grid)
        };
        for radius in (0..20).map(|step| 3.0 + 0.05 * f64::from(step)) {
            let slope = (rod(radius + 0.01) - rod(radius - 0.01)) / 0.02;
            assert!((slope / (8.0 * PI * radius) - 1.0).abs() < 0.03, "{axis:?}, {radius}: {slope}");
        }
    }
}

#[test]
fn a_region_holds_centres_on_its_surface_and_its_complement_does_not() {
    let grid = Grid { origin: Point::zeros(), cell_size: 0.1, shape: [4, 4, 4] };
    let region = Shape::Box(bounds([0.15; 3], [0.35; 3]));
    assert_eq!(region.cells(&grid).len(), 27);
    assert_eq!(Shape::Not(Box::new(region)).cells(&grid).len(), 64 - 27);
    assert_eq!(Shape::halfspace(Point::repeat(0.1), -Point::z()).unwrap().cells(&grid).len(), 16);
}

#[test]
fn a_careless_export_of_overlapping_boxes_fills_the_same_cells() {
    let (mut rng, grid) = (Rng::with_seed(3), unit_grid(6));
    for round in 0..200 {
        let parts = [(); 3].map(|()| random_box(&mut rng));
        let mut triangles: Vec<_> = parts.into_iter().flat_map(box_triangles).collect();
        match round % 4 {
            0 => triangles.iter_mut().filter(|_| rng.u8(..5) == 0).for_each(|corners| corners.swap(0, 1)),
            1 => triangles.iter_mut().for_each(|corners| corners.swap(0, 1)),
            2 => triangles.extend([triangles[5], [triangles[0][0]; 3]]),
            _ => triangles.iter_mut().flatten().for_each(|corner| *corner += random_point(&mut rng, 1e-6)),
        }
        rng.shuffle(&mut triangles);
        let error = largest_difference(&meshed(&triangles).fractions(&grid), &boxes(&parts).fractions(&grid));
        assert!(error < 1.1e-4, "round {round}: {error}");
    }
}

#[test]
fn shared_faces_cavities_and_inverted_solids_are_told_apart() {
    let grid = unit_grid(8);
    let inverted = |part| box_triangles(part).into_iter().map(|[a, b, c]| [a, c, b]).collect::<Vec<_>>();
    let (block, core) = (bounds([1.0; 3], [5.0; 3]), bounds([2.0; 3], [3.0; 3]));
    let cases = [
        (box_triangles(bounds([5.0, 1.0, 1.0], [6.0, 5.0, 5.0])), 80.0),
        (box_triangles(block), 64.0),
        (box_triangles(core), 64.0),
        (inverted(core), 63.0),
        (inverted(bounds([4.0; 3], [6.0; 3])), 71.0),
    ];
    for (other, exact) in cases {
        assert_eq!(volume(&meshed(&[box_triangles(block), other].concat()), &grid), exact);
    }
}

#[test]
fn cracks_are_closed_and_holes_are_refused() {
    let (grid, whole) = (unit_grid(8), box_triangles(bounds([1.0; 3], [5.0; 3])));
    let [a, b, c] = whole[11];
    let t_junction = [&whole[..11], &[[a, b, (b + c) / 2.0], [a, (b + c) / 2.0, c]]].concat();
    assert_eq!(volume(&meshed(&t_junction), &grid), 64.0);
    assert_eq!(volume(&meshed(&whole[..11]), &grid), 64.0);
    for open in [&whole[..10], &whole[..8], &whole[..2]] {
        assert!(Mesh::new(open).unwrap_err().0.contains("not closed"));
    }
    let sheet = [Point::new(6.0, 0.0, 0.0), Point::new(6.0, 4.0, 0.0), Point::new(6.0, 0.0, 4.0)];
    assert!(Mesh::new(&[whole, vec![sheet]].concat()).unwrap_err().0.contains("no thickness"));
}

#[test]
fn a_meshed_ball_matches_the_sphere_in_fraction_and_distance() {
    let (grid, center) = (unit_grid(12), Point::new(6.1, 6.4, 6.8));
    let (mesh, ball) =
        (meshed(&ball_triangles(center, 4.0, 60)), Body::Shape(Shape::sphere(center, 4.0).unwrap()));
    assert!(largest_difference(&mesh.fractions(&grid), &ball.fractions(&grid)) < 0.02);
    assert!(largest_difference(&mesh.signed_distances(&grid), &ball.signed_distances(&grid)) < 0.2);
}

#[test]
fn the_facets_of_a_box_give_its_exact_distance_even_over_their_edges() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..20 {
        let block = random_box(&mut rng);
        let facets = Facets::new(&Mesh::new(&box_triangles(block)).unwrap());
        let on_edges = Grid::block([0; 3], [12; 3]).map(|node| Point::from(node.map(|n| n as f64 / 2.0)));
        for point in on_edges.chain([block.centre(), random_point(&mut rng, 5.0)]) {
            assert!((facets.distance(point).0 - Shape::Box(block).distance(point)).abs() < 1e-12, "{point}");
        }
    }
}

#[test]
fn touching_solids_have_no_seam_in_their_distance() {
    let grid = unit_grid(10);
    let parts = [bounds([2.0, 2.0, 2.0], [8.0, 8.0, 4.5]), bounds([2.0, 2.0, 4.5], [8.0; 3])];
    let whole = boxes(&[bounds([2.0; 3], [8.0; 3])]).signed_distances(&grid);
    for body in [boxes(&parts), meshed(&parts.map(box_triangles).concat())] {
        assert!(largest_difference(&body.signed_distances(&grid), &whole) < 0.2);
    }
}

#[test]
fn binary_and_ascii_files_give_the_same_triangles() {
    let triangles = box_triangles(bounds([0.5; 3], [2.25; 3]));
    let mut binary = [format!("{:80}", "solid part").as_bytes(), &12u32.to_le_bytes()].concat();
    let mut text = String::from("\u{feff}");
    for corners in &triangles {
        let numbers = [f64::NAN; 3].into_iter().chain(corners.iter().flatten().copied());
        binary.extend(numbers.flat_map(|number| (number as f32).to_le_bytes()).chain([0, 0]));
        let vertices =
            corners.map(|corner| format!("\tVERTEX {:e} {} +{}\r\n", corner.x, corner.y, corner.z));
        text += &format!(
            "solid vertex\r\nfacet\r\nouter loop\r\n{}endloop\r\nendfacet\r\nendsolid\r\n",
            vertices.concat()
        );
    }
    let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [&binary, text.as_bytes(), text.replace('.', ",").as_bytes(), &wide] {
        assert_eq!(stl::read(file).unwrap(), triangles);
    }
    assert!(stl::read(&binary[..400]).unwrap_err().0.contains("declares 12 triangles"));
    assert!(stl::read(text.replacen("+", "x", 1).as_bytes()).unwrap_err().0.contains("line 4"));

    let mut rng = Rng::with_seed(4);
    for round in 0..400 {
        let mut file = if round % 2 == 0 { binary.clone() } else { text.clone().into_bytes() };
        for _ in 0..rng.usize(1..20) {
            let at = rng.usize(..file.len());
            file[at] = rng.u8(..);
        }
        if let Ok(mesh) = stl::read(&file).and_then(|triangles| Mesh::new(&triangles)) {
            assert!(
                Body::Mesh(mesh).fractions(&unit_grid(3)).iter().all(|share| (0.0..=1.0).contains(share))
            );
        }
    }
}

#[test]
fn a_fin_is_thin_below_the_limit_wherever_it_stands() {
    let grid = unit_grid(12);
    for x in [5.0, 5.3, 5.5, 5.75, 5.9] {
        let sink = |thickness: f64| {
            let fin = bounds([x, 1.2, 2.0], [x + thickness, 11.3, 12.6]);
            boxes(&[bounds([0.0; 3], [12.0, 13.0, 2.4]), fin]).fractions(&grid)
        };
        assert_eq!(thin_solids(&sink(1.5), &grid, 1.5), None);
        for thickness in [0.001, 0.3, 0.9, 1.0, 1.4] {
            let thin = thin_solids(&sink(thickness), &grid, 1.5).unwrap();
            assert!((thin.thickness / thickness - 1.0).abs() < 1e-6 && thin.share > 0.2, "{thin:?}");
        }
    }
    let ball = Body::Shape(Shape::sphere(Point::repeat(6.2), 2.0).unwrap()).fractions(&grid);
    assert_eq!((thin_solids(&ball, &grid, 1.5), thin_gaps(&ball, &grid, 1.0)), (None, None));
    let split =
        boxes(&[bounds([0.1; 3], [5.0, 9.0, 9.0]), bounds([5.4, 0.1, 0.1], [9.0; 3])]).fractions(&grid);
    let raised = boxes(&[bounds([0.0, 0.0, 0.2], [12.0, 13.0, 5.0])]).fractions(&grid);
    assert_eq!(thin_gaps(&raised, &grid, 1.0), None);
    assert!((thin_gaps(&split, &grid, 1.0).unwrap().thickness - 0.4).abs() < 1e-9);
}

#[test]
fn turns_take_the_axis_onto_y_without_mirroring() {
    for (axis, sign) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        let turn = Turn::onto_y(axis, sign);
        assert_eq!(turn.apply(Point::ith(axis, sign)), Point::y());
        assert_eq!(turn.apply(Point::x()).cross(&turn.apply(Point::y())), turn.apply(Point::z()));
        assert_eq!(turn.undo(turn.apply(Point::new(1.0, 2.0, 3.0))), Point::new(1.0, 2.0, 3.0));
    }
}

#[test]
fn averaging_onto_a_coarser_grid_keeps_the_volume() {
    let fine = Grid { origin: Point::zeros(), cell_size: 1.0, shape: [6, 9, 12] };
    let (coarse, part) = (Grid::filling(fine.bounds(), 1.5), boxes(&[bounds([1.2; 3], [4.2; 3])]));
    let kept: f64 = fine.averaged(&part.fractions(&fine), &coarse).iter().sum();
    assert!((kept * 1.5f64.powi(3) - 27.0).abs() < 1e-10);
}

#[test]
fn rounded_and_placed_shapes_fill_their_volumes_however_they_are_turned() {
    let (centre, axis) = (Point::new(0.02, -0.03, 0.01), Point::new(1.0, 2.0, -2.0));
    let cuboid = Shape::cuboid(Point::new(-0.2, -0.1, 0.0), Point::new(0.2, 0.2, 0.25)).unwrap();
    let grid = Grid { origin: Point::repeat(-0.5), cell_size: 0.0625, shape: [16; 3] };
    for (shape, volume) in [
        (Shape::capsule(centre, axis, 0.2, 0.1).unwrap(), PI * 0.04 * (0.2 + 0.8 / 3.0)),
        (Shape::cone(centre, axis, 0.25, 0.2).unwrap(), PI * 0.0625 * 0.4 / 3.0),
        (Shape::ellipsoid(centre, Point::new(0.4, 0.2, 0.1)).unwrap(), 4.0 / 3.0 * PI * 0.008),
        (cuboid.placed(Pose::new(centre, axis / 4.0)), 0.03),
    ] {
        let turn = Turn::onto_y(0, -1.0);
        assert!(
            (shape.turned(turn).distance(turn.apply(axis / 9.0)) - shape.distance(axis / 9.0)).abs() < 1e-12
        );
        let filled = Body::Shape(shape.turned(turn)).fractions(&grid).iter().sum::<f64>() / 4096.0;
        assert!((filled / volume - 1.0).abs() < 1e-3, "{shape:?}: {filled}");
    }
}

#[test]
fn shapes_have_their_volumes_and_inertias() {
    let assert_close = |found: f64, exact: f64, share: f64| {
        assert!((found / exact - 1.0).abs() <= share, "{found} is not {exact}");
    };
    let of = |shapes: &[Shape]| {
        let bodies: Vec<_> = shapes.iter().cloned().map(Body::Shape).collect();
        Moments::of(&bodies.iter().collect::<Vec<_>>()).unwrap()
    };
    let (centre, slant) = (Point::new(3.0, -2.0, 1.0), Point::new(1.0, 2.0, 2.0) / 3.0);
    let ball = of(&[Shape::sphere(centre, 0.5).unwrap()]);
    assert_close(ball.volume, PI / 6.0, 1e-4);
    assert_close(ball.inertia.m22, 0.4 * 0.25 * PI / 6.0, 3e-4);
    assert_eq!(ball.centroid, centre);

    let cone = of(&[Shape::cone(centre, slant, 0.5, 1.0).unwrap()]);
    assert_close(cone.volume, PI / 6.0, 1e-4);
    assert!((cone.centroid - (centre - slant / 2.0)).norm() < 1e-4);
    assert_close(slant.dot(&(cone.inertia * slant)), 0.3 * 0.25 * PI / 6.0, 1e-3);

    let boxes =
        [0.0, 0.7].map(|x| Shape::cuboid(Point::new(x, 0.0, 0.0), Point::new(x + 1.0, 2.0, 3.0)).unwrap());
    assert_close(of(&boxes).volume, 1.7 * 6.0, 1e-12);
    assert_close(of(&boxes).inertia.m33, 1.7 * 6.0 * (1.7 * 1.7 + 4.0) / 12.0, 1e-12);
}
