//! Accepting connections, and draining them on shutdown.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::Service;

/// How long a connection may idle or take over a request's head. Balancers keep theirs for up to a minute.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// Serves until `stop` resolves, and then until the work in hand is done or the drain timeout passes.
pub async fn serve(service: Service, listener: TcpListener, stop: impl Future<Output = ()>) {
    let service = Arc::new(service);
    let connections = GracefulShutdown::new();
    let mut accepting = Box::pin(accept(&service, listener, &connections));
    tokio::select! {
        () = &mut accepting => {}
        () = stop => {}
    }

    tracing::info!("draining");
    service.draining.store(true, Relaxed);
    let deadline = tokio::time::Instant::now() + service.settings.drain_timeout;
    // The listener stays open while balancers catch up, jobs have answers to hand over, or simulations run.
    let handed_over = async {
        sleep(service.settings.drain_delay).await;
        while service.jobs.is_awaited() || service.simulations.is_in_use() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        () = accepting => {}
        _ = timeout(service.settings.drain_timeout, handed_over) => {}
    }
    if tokio::time::timeout_at(deadline, connections.shutdown()).await.is_err() {
        tracing::warn!("stopping with work unfinished (--drain-timeout)");
    }
}

async fn accept(service: &Arc<Service>, mut listener: TcpListener, connections: &GracefulShutdown) {
    let router = TowerToHyperService::new(service.router());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    loop {
        // axum's `accept` waits out errors, such as running out of file descriptors.
        let (stream, _) = Listener::accept(&mut listener).await;
        if tune(&stream).is_ok() {
            tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), router.clone())));
        }
    }
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    let socket = SockRef::from(stream);
    // A solve can be silent for hours. Probes keep firewalls open and reveal a client that has vanished.
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(30)))?;
    // A client that stops reading would hold its reply in memory.
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(Duration::from_secs(300)))?;
    socket.set_tcp_nodelay(true)
}
