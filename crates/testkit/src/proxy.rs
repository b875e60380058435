//! A TCP proxy that can cut a service off from a server that keeps running.

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Proxy {
    /// The URL that it was made for, pointing at the proxy.
    pub url: String,
    open: watch::Sender<bool>,
}

impl Proxy {
    /// In front of the loopback server that `url` names.
    pub async fn to(url: &str) -> Self {
        let address = &url[url.find("127.0.0.1:").unwrap()..];
        let server = address.split(['/', '?']).next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let (open, watcher) = watch::channel(true);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, server.clone(), watcher.clone()));
            }
        });
        Self { url, open }
    }

    /// Closes every connection, and each new one until [`Self::mend`].
    pub fn cut(&self) {
        self.open.send_replace(false);
    }

    pub fn mend(&self) {
        self.open.send_replace(true);
    }
}

async fn forward(mut client: TcpStream, server: String, mut open: watch::Receiver<bool>) {
    let copy = async {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    };
    tokio::select! {
        biased;
        _ = open.wait_for(|open| !open) => {}
        _ = copy => {}
    }
}
