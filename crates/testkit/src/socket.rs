//! A client that misbehaves: it can stop sending, never read, or hang up.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Client;

/// Hangs up when dropped.
pub struct Socket(TcpStream);

impl Socket {
    pub async fn connect(api: &Client) -> Self {
        Self(
            TcpStream::connect(api.url.trim_start_matches("http://"))
                .await
                .unwrap(),
        )
    }

    pub async fn get(api: &Client, path: &str) -> Self {
        Self::send(api, &format!("GET {path}"), "", b"").await
    }

    /// Promises `length` bytes, and sends `body`. Each of `headers` ends in CRLF.
    pub async fn post(api: &Client, path: &str, headers: &str, length: usize, body: &[u8]) -> Self {
        let headers = format!("{headers}Content-Length: {length}\r\n");
        Self::send(api, &format!("POST {path}"), &headers, body).await
    }

    async fn send(api: &Client, line: &str, headers: &str, body: &[u8]) -> Self {
        let mut socket = Self::connect(api).await;
        let head = format!(
            "{line} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\n{headers}\r\n",
            api.key
        );
        // The server may refuse it midway.
        _ = socket.0.write_all(&[head.as_bytes(), body].concat()).await;
        socket
    }

    /// Reads that much of the reply, and no more.
    pub async fn status(&mut self) -> u16 {
        let mut line = *b"HTTP/1.1 200";
        self.0.read_exact(&mut line).await.unwrap();
        str::from_utf8(&line[9..]).unwrap().parse().unwrap()
    }
}
