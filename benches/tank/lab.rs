use crate::{cases::*, rig::*};
use plenum::backend::Device;
use plenum::tank::water::*;
pub fn run(w: &[String]) {
    let n = |i: usize| w[i].parse::<f64>().unwrap();
    let scheme = |i: usize| crate::SCHEMES[n(i) as usize];
    let show = |rig: &mut Rig, steps: usize| {
        for _ in 0..steps {
            let p = rig.step();
            let d = p.diagnostics;
            println!(
                "z {:.4} v {:.4} F {:.4} it {} {} cfl {:.2} div {:.1e} {:.1e} err {:.1e} of {:.1e} E {:.3e} {:?}",
                rig.bodies[0].position().z,
                rig.bodies[0].velocity().z,
                p.wrenches[0].z,
                d.pressure_iterations,
                d.viscous_iterations,
                d.courant,
                d.divergence_before.rms,
                d.divergence_after.rms,
                d.momentum_error,
                p.wrenches[0].xyz().norm() * rig.water.setup().time_step,
                d.kinetic_energy,
                d.volume_mismatch.len()
            );
        }
    };
    match w[0].as_str() {
        "fall" => {
            let (s, b) = falling(n(1) as usize, n(2), n(3), n(4));
            show(&mut Rig::new(s, b), n(5) as usize)
        }
        "gpu" => {
            let (mut s, b) = falling(n(1) as usize, n(2), n(3), n(4));
            s.options.advection = scheme(6);
            let d = Device::gpus(true).pop().unwrap();
            show(&mut Rig::new(s.clone(), b.clone()), n(5) as usize);
            let mut r = Rig::on(&d, s, b);
            show(&mut r, n(5) as usize);
            println!("{}", r.water.submissions())
        }
        "speed" => {
            for _ in 0..n(3) as usize {
                let s = crate::speed::settling(&Device::cpu(0), n(1) as usize, scheme(2), true);
                println!("{:.1} {:.1?} {:.2}", s.nanoseconds, s.stages, s.pressure_iterations)
            }
        }
        "tow" => {
            let [a, b] = [false, true]
                .map(|t| mean_and_noise(&towed_drag(n(1) as usize, n(2), n(3), t, Surface::CutCell)));
            println!("{a:.4?} {b:.4?}")
        }
        "leak" => {
            for towed in [false, true] {
                use plenum::geometry::{Grid, Point};
                let (d, heading) = (n(1) as usize, Point::new(0.92, 0.3, 0.25).normalize());
                let h = 1.0 / d as f64;
                let grid = Grid { origin: Point::zeros(), cell_size: h, shape: [4, 3, 3].map(|l| l * d) };
                let mut setup =
                    Setup { sides: [[Side::Periodic; 2]; 3], ..Setup::new(grid, 1.0, 1.0 / n(2), n(3) * h) };
                setup.options.advection = scheme(4);
                let (own, stream) =
                    if towed { (heading, Point::zeros()) } else { (Point::zeros(), -heading) };
                let mut rig = Rig::new(
                    setup,
                    vec![Body::ball(0.5, Point::new(2.51, 1.5, 1.48)).moving(own, Point::zeros())],
                );
                rig.water.stir(|_| stream).unwrap();
                let all: Vec<_> = (0..(3.0 * d as f64 / n(3)) as usize)
                    .map(|_| {
                        let p = rig.step();
                        (-p.wrenches[0].xyz().dot(&heading), p.diagnostics.momentum.dot(&heading))
                    })
                    .collect();
                let f: Vec<_> = all.iter().map(|a| a.0).collect();
                let k = f.len() / 2;
                print!(
                    "{:.4?} fluid {:.4}   ",
                    mean_and_noise(&f),
                    (all[f.len() - 1].1 - all[k - 1].1) / (f.len() - k) as f64 / (n(3) * h)
                );
                if towed {
                    println!()
                }
            }
        }
        "tg" => println!(
            "{:?}",
            peak_dissipation(&vortex_energy(n(1) as usize, 1.0 / 1600.0, 10.5, Advection::Flux, true))
        ),
        "drag" => println!("{}", drag(n(1) as usize, n(2))),
        "cate" => {
            let c = TEN_CATE[n(2) as usize];
            println!("{}", settling_peak(n(1) as usize, c, n(3)) / c[3])
        }
        "order" => println!("{:.6?}", [10, 20, 40, 80, 160].map(|s| fall(n(1) as usize, n(2), s))),
        _ => panic!(),
    }
}
