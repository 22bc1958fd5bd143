// The collisions and the end planes: the twin of src/lattice/collision.rs and ends.rs, which have the
// equations. The first numbers of the call are the rates: keep, unit and forcing; the fifth and sixth are
// keep_across and reflect.
#include lattice

const COMPRESSIBLE = !REGULARISED;

struct Cell {
    excess: real,
    velocity: Vector,
    drag: real,
}

// A change in density and in velocity, or the density and momentum of an adjoint state.
struct Flow {
    density: real,
    vector: Vector,
}

// The moments (rho, a u, b u u).
struct Equilibrium {
    velocity: Vector,
    a: real,
    b: real,
}

fn inertia(excess: real) -> real {
    return select(real(1.0), 1.0 + excess, COMPRESSIBLE);
}

// How much the inertia changes with the density.
fn swelling(density: real) -> real {
    return select(real(0.0), density, COMPRESSIBLE);
}

fn mobility(excess: real, drag: real) -> real {
    return 1.0 / (inertia(excess) + 0.5 * drag);
}

fn observe(m: Moments, drag: real) -> Cell {
    return Cell(m.density, m.momentum * mobility(m.density, drag), drag);
}

fn observe_tangent(m: Moments, base: Cell) -> Flow {
    return Flow(m.density, (m.momentum - base.velocity * swelling(m.density)) * mobility(base.excess, base.drag));
}

fn observe_adjoint(flow: Flow, base: Cell) -> Moments {
    let momentum = flow.vector * mobility(base.excess, base.drag);
    return Moments(flow.density + swelling(3.0 * dot(base.velocity, momentum)), momentum, Tensor());
}

fn equilibrium_moments(e: Equilibrium, density: real) -> Moments {
    return Moments(density, e.a * e.velocity, symmetric(0.5 * e.b * e.velocity, e.velocity));
}

fn equilibrium_tangent(e: Equilibrium, change: Flow) -> Moments {
    let swell = swelling(change.density) * e.velocity;
    return Moments(change.density, e.a * change.vector + swell, symmetric(e.b * change.vector + 0.5 * swell, e.velocity));
}

fn equilibrium_adjoint(e: Equilibrium, m: Moments) -> Flow {
    let pulled = apply(m.stress, e.velocity);
    return Flow(m.density - swelling(3.0 * dot(e.velocity, m.momentum - 1.5 * pulled)), e.a * m.momentum - 3.0 * e.b * pulled);
}

fn relaxed_equilibrium(cell: Cell) -> Equilibrium {
    if REGULARISED {
        return Equilibrium(cell.velocity, 1.0 - 0.5 * cell.drag, 1.0);
    }
    let force = call.numbers[0].z * cell.drag;
    return Equilibrium(cell.velocity, inertia(cell.excess) - force, inertia(cell.excess) - 2.0 * force);
}

// What the regularised collision leaves of a non-equilibrium stress.
fn kept(stress: Tensor) -> Tensor {
    let along = call.numbers[0].x;
    let across = call.numbers[1].x;
    return Tensor(across * (stress.normal - Vector(trace(stress) / 3.0)), stress.shear * Vector(along, along, across));
}

// Under the forward rule only the drag of `base` is read.
fn collide(f: Populations, base: Cell) -> Populations {
    let before = moments(f);
    var m = before;
    var aim: Moments;
    if RULE == ADJOINT {
        var viscous = Tensor();
        if REGULARISED {
            viscous = kept(m.stress);
            m.stress = plus(m.stress, -1.0, viscous);
        }
        aim = observe_adjoint(equilibrium_adjoint(relaxed_equilibrium(base), m), base);
        aim.stress = viscous;
    } else {
        if RULE == FORWARD {
            aim = equilibrium_moments(relaxed_equilibrium(observe(m, base.drag)), m.density);
        } else {
            aim = equilibrium_tangent(relaxed_equilibrium(base), observe_tangent(m, base));
        }
        if REGULARISED {
            aim.stress = plus(aim.stress, 1.0, kept(plus(m.stress, -1.0, aim.stress)));
        }
    }
    if REGULARISED {
        let share = call.numbers[1].y;
        var reversed: Populations;
        #each reversed[$q] = f[$opposite];
        let rest = Moments(aim.density - share * before.density, aim.momentum + share * before.momentum, plus(aim.stress, -share, before.stress));
        return spread(reversed, share, real(1.0 / 36.0), rest);
    }
    return spread(f, call.numbers[0].x, call.numbers[0].y, aim);
}

// An end cell's populations from its neighbour's, or under the adjoint rule the other way. `inlet` is 1 at
// the inlet and 0 at the outlet.
fn through_end(f: Populations, neighbour: Cell, inlet: real, inlet_velocity: Vector) -> Populations {
    let m = moments(f);
    var next = neighbour;
    if RULE == FORWARD {
        next = observe(m, neighbour.drag);
    }
    let outlet = 1.0 - inlet;
    let heavy = inertia(inlet * next.excess);
    let imposed = Equilibrium(outlet * next.velocity + inlet * inlet_velocity, heavy, heavy);
    let backflow = select(-6.0 * BACKFLOW_LOSS * outlet * min(next.velocity.y, 0.0), 0.0, COMPRESSIBLE);
    let own = Equilibrium(next.velocity, inertia(next.excess), inertia(next.excess));
    if RULE == ADJOINT {
        let added = equilibrium_adjoint(imposed, m);
        let taken = equilibrium_adjoint(own, m);
        let velocity = outlet * added.vector - taken.vector - Vector(0.0, backflow * m.density / 3.0, 0.0);
        return add_moments(f, observe_adjoint(Flow(inlet * added.density - taken.density, velocity), next));
    }
    var added = equilibrium_moments(imposed, inlet * m.density + 0.5 * backflow * next.velocity.y);
    var taken = equilibrium_moments(own, m.density);
    if RULE == TANGENT {
        let change = observe_tangent(m, next);
        added = equilibrium_tangent(imposed, Flow(inlet * change.density, outlet * change.vector));
        added.density += backflow * change.vector.y;
        taken = equilibrium_tangent(own, change);
    }
    return add_moments(f, Moments(added.density - taken.density, added.momentum - taken.momentum, plus(added.stress, -1.0, taken.stress)));
}
