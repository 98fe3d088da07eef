//! A network of scripted workers, on which only the console's own port is a socket.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use faro_console::{Config, Console};
use faro_net::message::{Reply, Request, Welcome};
use faro_net::server::Connection;
use faro_net::status::{AppStatus, DiskStatus, WorkerStatus};
use faro_net::{Address, Env, Gate, Listener, NetError, Network, Stream};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

#[derive(Clone, Default)]
pub struct World {
    /// The address that HTTP clients seem to have, and the console to listen on. Loopback if none.
    pub seeming: Option<IpAddr>,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Workers that take a connection or a question and never answer.
    pub silent: HashSet<Address>,
    pub connections: HashMap<Address, usize>,
    pub open: usize,
    pub questions: usize,
}

pub fn address(index: usize) -> Address {
    Address::new(&format!("10.0.{}.{}", index / 250, index % 250), 7700)
}

/// A worker that has answered `answers` times, a second apart, and takes 1,000 bytes a second.
pub fn status(id: &str, answers: u64) -> WorkerStatus {
    let app = AppStatus { id: "a".into(), held_bytes: 10, pushed_bytes: 1000 * answers, ..Default::default() };
    WorkerStatus {
        id: id.into(),
        uptime_ms: 1000 * answers,
        pushed_bytes: app.pushed_bytes,
        disks: vec![DiskStatus { name: "/data".into(), state: "writable".into(), used: 10, free: 90 }],
        app_count: 1,
        apps: vec![app],
        ..Default::default()
    }
}

impl World {
    pub fn config(&self, workers: usize) -> Config {
        let list: Vec<_> = (0..workers).map(|index| address(index).to_string()).collect();
        Config {
            listen: Address::new("127.0.0.1", 0),
            insecure: false,
            gate: Gate::default(),
            env: Env { network: Arc::new(self.clone()), ..Env::system() },
            monitors: Vec::new(),
            peers: list.join(",").parse().ok(),
        }
    }

    pub async fn console(&self, workers: usize) -> Console {
        Console::start(self.config(workers)).await.unwrap()
    }

    async fn answer(&self, address: Address, mut connection: Connection) -> Result<(), NetError> {
        let welcome = Welcome { version: "scripted".into(), ..Welcome::default() };
        connection.handshake(&Gate::default(), |_, _| Ok(welcome)).await?;
        let mut answers = 0;
        while let Some(request) = connection.next().await? {
            assert!(matches!(request, Request::Status(_)), "a console asked for more than status");
            answers += 1;
            self.state.lock().questions += 1;
            if !self.state.lock().silent.contains(&address) {
                connection.replies.send(&Reply::Status(status(&address.to_string(), answers).into()), &[][..]).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Network for World {
    async fn connect(&self, address: &Address) -> io::Result<Box<dyn Stream>> {
        *self.state.lock().connections.entry(address.clone()).or_default() += 1;
        let (near, far) = tokio::io::duplex(64 << 10);
        let (world, address) = (self.clone(), address.clone());
        tokio::spawn(async move {
            world.state.lock().open += 1;
            world.answer(address, Connection::new(Box::new(far))).await.ok();
            world.state.lock().open -= 1;
        });
        Ok(Box::new(near))
    }

    async fn listen(&self, address: &Address) -> io::Result<Box<dyn Listener>> {
        let listener = Env::system().network.listen(address).await?;
        Ok(match self.seeming {
            Some(ip) => Box::new(Seeming(listener, ip)),
            None => listener,
        })
    }
}

struct Seeming(Box<dyn Listener>, IpAddr);

#[async_trait]
impl Listener for Seeming {
    async fn accept(&self) -> io::Result<(Box<dyn Stream>, SocketAddr)> {
        Ok((self.0.accept().await?.0, SocketAddr::new(self.1, 1)))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(SocketAddr::new(self.1, self.0.local_addr()?.port()))
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

pub async fn connect(console: &Console) -> TcpStream {
    TcpStream::connect(console.address().to_string()).await.unwrap()
}

/// Sends `line`, as in `GET /`, with `headers`.
pub async fn send(console: &Console, line: &str, headers: &[&str]) -> Response {
    let mut stream = connect(console).await;
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    stream.write_all(format!("{line} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n").as_bytes()).await.unwrap();
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Response { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
}

pub async fn get(console: &Console, path: &str) -> Response {
    send(console, &format!("GET {path}"), &["Host: localhost"]).await
}

pub async fn view(console: &Console, query: &str) -> Value {
    serde_json::from_str(&get(console, &format!("/view?{query}")).await.body).unwrap()
}

/// Asks for the cluster's view until it satisfies `reached`.
pub async fn watch_until(console: &Console, reached: impl Fn(&Value) -> bool) -> Value {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let page = view(console, "").await;
        if reached(&page) {
            return page;
        }
        assert!(Instant::now() < deadline, "never reached: {}", page["totals"]);
        sleep(Duration::from_millis(100)).await;
    }
}
