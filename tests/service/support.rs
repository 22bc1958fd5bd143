//! A server in this process, and a client for it.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use plenum::http::{self, Service};
use plenum::protocol::{Compression, Folders, openapi};
use plenum::tesseracts::{self, Defaults};
use plenum::workers::{self, Backend, Pool};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use crate::toy::{Gate, Toy};

/// Only a hung test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const MB: usize = 1 << 20;

pub struct Setup {
    pub http: http::Settings,
    pub pool: workers::Settings,
    pub folders: Folders,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            http: http::Settings {
                token: None,
                allowed_origins: Vec::new(),
                encoding: None,
                compression: Compression::None,
                most_body: 32 * MB,
                request_memory: 64 * MB,
                result_memory: 8 * MB,
                result_lifetime: PATIENCE,
                simulation_lifetime: PATIENCE,
                stall_timeout: PATIENCE,
                drain_delay: Duration::ZERO,
                drain_timeout: PATIENCE,
            },
            pool: workers::Settings {
                backend: Backend::Cpu,
                threads: 2,
                solve_memory: 800 * MB,
                solution_cache: 64 * MB,
                operator_cache: 256 * MB,
                most_cells: 100_000_000,
                most_queued: 64,
                time_limit: PATIENCE,
            },
            folders: Folders::default(),
        }
    }
}

pub struct Server {
    pub address: SocketAddr,
    pub gate: Arc<Gate>,
    stop: Option<tokio::sync::oneshot::Sender<()>>,
    serving: tokio::task::JoinHandle<()>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    pub fn start() -> Self {
        Self::with(|_| {})
    }

    /// Serves the real Tesseracts, and toys under `/toy` and, without derivatives, `/plain`.
    pub fn with(adjust: impl FnOnce(&mut Setup)) -> Self {
        let mut setup = Setup::default();
        adjust(&mut setup);
        let gate = Arc::new(Gate::default());
        let mut all = tesseracts::all(&Defaults::default());
        all.push(Arc::new(Toy::new("toy", "/toy", true, gate.clone())));
        all.push(Arc::new(Toy::new("plain", "/plain", false, gate.clone())));
        let service = Service::new(setup.http, all, Pool::start(setup.pool).unwrap(), setup.folders);

        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = tokio::sync::oneshot::channel();
        let serving = runtime.spawn(http::serve(service, listener, async { drop(stopped.await) }));
        Self { address, gate, stop: Some(stop), serving, _runtime: runtime }
    }

    pub fn drain(&mut self) {
        self.stop = None;
    }

    pub fn has_stopped(&self) -> bool {
        self.serving.is_finished()
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        send(method, &format!("http://{}{path}", self.address), headers, body.as_ref())
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.send("POST", path, &[("content-type", "application/json")], body.to_string())
    }

    pub fn apply(&self, prefix: &str, inputs: Value) -> Answer {
        self.post(&format!("{prefix}/apply"), &json!({"inputs": inputs}))
    }

    /// Submits a job to the toy, and gives its path.
    pub fn submit(&self, inputs: Value) -> String {
        let job = self.apply("/toy/jobs", inputs).expect(202);
        format!("/toy/jobs/{}", job["id"].as_str().unwrap())
    }

    pub fn state(&self, job: &str) -> String {
        self.get(job).ok()["state"].as_str().unwrap().into()
    }

    /// Waits for a job to end, and fetches its result.
    pub fn result(&self, job: &str) -> Answer {
        eventually("the job ends", || matches!(self.state(job).as_str(), "done" | "failed"));
        self.get(&format!("{job}/result"))
    }

    /// Sends a request's head and the start of its body, and leaves the connection open.
    pub fn open(&self, path: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "POST {path} HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n\r\n{body}")
            .unwrap();
        stream
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").text;
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("plenum_{name} ")));
        value.map_or(0.0, |value| value.parse().unwrap())
    }
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
    let config =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(PATIENCE));
    let agent = ureq::Agent::from(config.build());
    let request =
        headers.iter().fold(Request::builder().method(method).uri(url), |r, &(k, v)| r.header(k, v));
    let response = if body.is_empty() && method != "POST" {
        agent.run(request.body(()).unwrap())
    } else {
        agent.run(request.body(body).unwrap())
    };
    let (head, mut body) = response.unwrap().into_parts();
    let text = String::from_utf8_lossy(&body.read_to_vec().unwrap()).into_owned();
    Answer { status: head.status.as_u16(), headers: head.headers, text }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        self.expect(200)
    }

    /// Each fault of a 422, as `type@path`.
    #[track_caller]
    pub fn faults(&self) -> Vec<String> {
        let describe = |fault: &Value| {
            let path: Vec<_> = fault["loc"].as_array().unwrap().iter().map(|part| part.to_string()).collect();
            format!("{}@{}", fault["type"].as_str().unwrap(), path.join(".").replace('"', ""))
        };
        self.expect(422)["detail"].as_array().unwrap().iter().map(describe).collect()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The elements of a JSON-encoded array, in C order.
#[track_caller]
pub fn values(array: &Value) -> Vec<f64> {
    fn flatten(value: &Value) -> Vec<f64> {
        value
            .as_array()
            .map_or_else(|| vec![value.as_f64().unwrap()], |list| list.iter().flat_map(flatten).collect())
    }
    assert_eq!(array["object_type"], "array", "{array}");
    flatten(&array["data"]["buffer"])
}

#[track_caller]
pub fn number(array: &Value) -> f64 {
    values(array)[0]
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, relative: f64) {
    assert!((actual - expected).abs() <= relative * expected.abs(), "{actual} is not {expected}");
}

pub fn array(shape: &[usize], dtype: &str, encoding: &str, buffer: impl Into<Value>) -> Value {
    json!({"shape": shape, "dtype": dtype, "data": {"buffer": buffer.into(), "encoding": encoding}})
}

/// `base` with the members of `changes` set.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

/// The inputs of a half-solid block in a 6x8x6 duct, with `changes`.
pub fn block(changes: Value) -> Value {
    let duct = tesseracts::root(&Defaults::default());
    with(openapi::example(duct.schema(), plenum::protocol::Endpoint::Apply)["inputs"].take(), changes)
}

/// The block's pressure drop from cadjoint's solver over the open cells, to the digits given.
pub const BLOCK_DROP: f64 = 0.0680952;
