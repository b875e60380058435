//! A TCP proxy that can cut a client off from a server that keeps running.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Proxy {
    /// The URL that it was made for, pointing at the proxy.
    pub url: String,
    link: watch::Sender<Link>,
    server: watch::Sender<String>,
    accepted: Arc<AtomicU64>,
}

#[derive(PartialEq)]
enum Link {
    Whole,
    Frayed,
    Impatient,
    Cut,
}

impl Proxy {
    /// In front of the loopback server that `url` names.
    pub async fn to(url: &str) -> Self {
        let address = address_in(url).to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&address, &listener.local_addr().unwrap().to_string());
        let (link, watcher) = watch::channel(Link::Whole);
        let (server, current) = watch::channel(address);
        let accepted = Arc::new(AtomicU64::new(0));
        let count = accepted.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(forward(client, current.borrow().clone(), watcher.clone()));
            }
        });
        Self {
            url,
            link,
            server,
            accepted,
        }
    }

    /// How many connections have been opened through it.
    pub fn connections(&self) -> u64 {
        self.accepted.load(Ordering::Relaxed)
    }

    /// Sends new connections elsewhere, and leaves the open ones, as a change in DNS does.
    pub fn point_at(&self, url: &str) {
        self.server.send_replace(address_in(url).to_owned());
    }

    /// Closes every connection, and each new one until [`Self::mend`].
    pub fn cut(&self) {
        self.link.send_replace(Link::Cut);
    }

    /// Until [`Self::mend`], one reply in ten breaks off halfway, with its work already done.
    pub fn cut_some_replies(&self) {
        self.link.send_replace(Link::Frayed);
    }

    /// Until [`Self::mend`], one request in three is hung up on within moments of being sent.
    pub fn hang_up_on_some_requests(&self) {
        self.link.send_replace(Link::Impatient);
    }

    pub fn mend(&self) {
        self.link.send_replace(Link::Whole);
    }
}

fn address_in(url: &str) -> &str {
    url[url.find("127.0.0.1:").unwrap()..]
        .split(['/', '?'])
        .next()
        .unwrap()
}

async fn forward(client: TcpStream, server: String, link: watch::Receiver<Link>) {
    let mut watcher = link.clone();
    tokio::select! {
        biased;
        _ = watcher.wait_for(|link| *link == Link::Cut) => {}
        _ = relay(client, server, link) => {}
    }
}

async fn relay(
    mut client: TcpStream,
    server: String,
    link: watch::Receiver<Link>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut requests, mut to_client), (mut replies, mut to_server)) =
        (client.split(), server.split());
    let down = async {
        let mut buffer = vec![0; 1 << 16];
        while let read @ 1.. = replies.read(&mut buffer).await? {
            if *link.borrow() == Link::Frayed && rand::random_ratio(1, 10) {
                return to_client.write_all(&buffer[..read / 2]).await;
            }
            to_client.write_all(&buffer[..read]).await?;
        }
        Ok(())
    };
    let up = async {
        let mut buffer = vec![0; 1 << 16];
        while let read @ 1.. = requests.read(&mut buffer).await? {
            to_server.write_all(&buffer[..read]).await?;
            if *link.borrow() == Link::Impatient && rand::random_ratio(1, 3) {
                tokio::time::sleep(Duration::from_millis(rand::random_range(0..10))).await;
                break;
            }
        }
        Ok(())
    };
    tokio::select! { ended = up => ended, ended = down => ended }
}
