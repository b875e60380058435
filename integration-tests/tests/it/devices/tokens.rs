//! Which tokens get in, and for how long.

use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::routing::get;
use futures::future::join_all;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};

use super::*;

const NEXT_SECRET: &str = "the-secret-that-comes-after-the-first";

async fn unread(world: &World, token: &str) -> Reply {
    world
        .dm
        .devices
        .with_key(token)
        .get("/v1/users/7/unread")
        .await
}

struct Signer {
    header: Header,
    key: EncodingKey,
}

impl Signer {
    fn new(algorithm: Algorithm, id: &str) -> Self {
        let der = |options: &str, conversion: &str| {
            let script =
                format!("openssl genpkey -algorithm {options} | openssl {conversion} -outform DER");
            Command::new("sh")
                .args(["-c", &script])
                .output()
                .unwrap()
                .stdout
        };
        let pkcs8 = "pkcs8 -topk8 -nocrypt";
        let key = match algorithm {
            Algorithm::RS256 => EncodingKey::from_rsa_der(&der("RSA", "rsa -traditional")),
            Algorithm::ES256 => {
                EncodingKey::from_ec_der(&der("EC -pkeyopt ec_paramgen_curve:P-256", pkcs8))
            }
            _ => EncodingKey::from_ed_der(&der("ED25519", pkcs8)),
        };
        Self {
            header: Header {
                kid: Some(id.into()),
                ..Header::new(algorithm)
            },
            key,
        }
    }

    fn public(&self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.key, self.header.alg).unwrap();
        with(json!(jwk), json!({"kid": self.header.kid}))
    }

    fn token(&self) -> String {
        jsonwebtoken::encode(&self.header, &claims(7), &self.key).unwrap()
    }
}

/// A product's key set. With no keys it answers 503.
#[derive(Default)]
struct Published {
    keys: Vec<Value>,
    requests: usize,
}

async fn publish(keys: Vec<Value>) -> (String, Arc<Mutex<Published>>) {
    let published = Arc::new(Mutex::new(Published { keys, requests: 0 }));
    let shared = published.clone();
    let answer = async move || {
        let mut published = shared.lock().unwrap();
        published.requests += 1;
        let status = if published.keys.is_empty() {
            StatusCode::SERVICE_UNAVAILABLE
        } else {
            StatusCode::OK
        };
        (status, json!({"keys": published.keys}).to_string())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", get(answer))).into_future());
    (url, published)
}

#[tokio::test]
async fn d2_only_a_whole_and_current_token_gets_in() {
    let signer = Signer::new(Algorithm::RS256, "rsa");
    let (url, _) = publish(vec![signer.public(), json!({"kty": "unheard-of"})]).await;
    let world = start(&[("FANFARE_TOKEN_JWKS_URL", &url)]).await;
    let from_the_command = world.deployment.cli(&["token", "7"]).await;
    for good in [token(7), signer.token(), from_the_command.trim().to_owned()] {
        unread(&world, &good).await.expect(200);
    }

    let now = get_current_timestamp();
    let altered = |more| sign(&with(claims(7), more), TOKEN_SECRET);
    let without = |claim| {
        let mut claims = claims(7);
        claims.as_object_mut().unwrap().remove(claim);
        sign(&claims, TOKEN_SECRET)
    };
    // The first part says {"alg":"none"}.
    let unsigned = format!(
        "eyJhbGciOiJub25lIn0.{}.",
        token(7).split('.').nth(1).unwrap()
    );
    let bad = [
        unsigned,
        sign(&claims(7), signer.public()["n"].as_str().unwrap()),
        sign(&claims(7), NEXT_SECRET),
        Signer::new(Algorithm::RS256, "rsa").token(),
        Signer::new(Algorithm::EdDSA, "rsa").token(),
        altered(json!({"aud": "another"})),
        altered(json!({"aud": 7})),
        altered(json!({"sub": 7})),
        altered(json!({"sub": "ana"})),
        altered(json!({"scope": "send"})),
        altered(json!({"iat": now + 600})),
        altered(json!({"nbf": now + 600})),
        altered(json!({"exp": now + 25 * 3600})),
        fanfare_testkit::API_KEY.to_owned(),
    ];
    for token in bad
        .into_iter()
        .chain(["sub", "aud", "iat", "exp"].map(without))
    {
        unread(&world, &token).await.problem(401, "unauthorized");
    }
    unread(&world, &altered(json!({"iat": now - 60, "exp": now - 1})))
        .await
        .problem(401, "token_expired");
    assert!(!world.dm.log().contains(TOKEN_SECRET));
}

#[tokio::test]
async fn d4_rotations_and_an_outage_sign_nobody_out_and_a_flood_asks_seldom() {
    let [old, new] = [(Algorithm::ES256, "old"), (Algorithm::EdDSA, "new")]
        .map(|(algorithm, id)| Signer::new(algorithm, id));
    let (url, published) = publish(vec![old.public()]).await;
    let secrets = format!("{NEXT_SECRET}\n{TOKEN_SECRET}");
    let world = start(&[
        ("FANFARE_TOKEN_JWKS_URL", &url),
        ("FANFARE_TOKEN_SECRETS", &secrets),
    ])
    .await;
    let started = std::time::Instant::now();
    let mut good = vec![token(7), sign(&claims(7), NEXT_SECRET), old.token()];
    unread(&world, &old.token()).await.expect(200);

    published.lock().unwrap().keys.push(new.public());
    until("the new key", async || {
        unread(&world, &new.token()).await.status == 200
    })
    .await;
    good.push(new.token());

    published.lock().unwrap().keys.clear();
    let unknown = Signer::new(Algorithm::EdDSA, "unknown").token();
    until("the outage to be noticed", async || {
        for reply in join_all((0..50).map(|_| unread(&world, &unknown))).await {
            reply.problem(401, "unauthorized");
        }
        world
            .dm
            .metric(r#"fanfare_failing{what="the key set"}"#)
            .await
            == 1.0
    })
    .await;
    for token in good {
        unread(&world, &token).await.expect(200);
    }
    let requests = published.lock().unwrap().requests as u64;
    assert!(
        requests <= 2 + started.elapsed().as_secs() / 10,
        "{requests}"
    );
}

#[tokio::test]
async fn a_sign_out_a_close_and_an_expiry_each_end_streams_on_every_replica() {
    let mut world = start(&[]).await;
    let other = world.deployment.start("dm-api", &[]).await;
    let issued = |user, offset: i64| {
        let iat = get_current_timestamp().saturating_add_signed(offset);
        sign(&with(claims(user), json!({"iat": iat})), TOKEN_SECRET)
    };
    let old = token(7);
    let (mut signed_out, _) = stream(&other.devices.with_key(&old), 7).await;
    world.deployment.cli(&["sign-out", "7"]).await;
    assert!(signed_out.next().await.is_none());
    let remembered = other.devices.with_key(&old);
    remembered
        .get("/v1/users/7/unread")
        .await
        .problem(401, "unauthorized");
    world.dm.restart().await;
    unread(&world, &old).await.problem(401, "unauthorized");
    unread(&world, &issued(7, 2)).await.expect(200);

    for user in [8, 58] {
        let (mut closed, _) = stream(&other.devices.with_key(&issued(user, 4)), user).await;
        if user == 8 {
            world
                .api
                .send("PUT", "/v1/users/8/state", &json!({"state": "closed"}))
                .await
                .expect(200);
        } else {
            world.erase(user, "").await;
        }
        while closed.next().await.is_some() {}
        let later = other.devices.with_key(&issued(user, 4));
        later
            .get(&format!("/v1/users/{user}/unread"))
            .await
            .problem(401, "unauthorized");
    }

    let brief = sign(
        &with(claims(9), json!({"exp": get_current_timestamp() + 8})),
        TOKEN_SECRET,
    );
    let (mut expiring, _) = stream(&other.devices.with_key(&brief), 9).await;
    assert!(expiring.next().await.is_none());
    // This replica remembers that the token has passed.
    let expired = other.devices.with_key(&brief);
    expired
        .get("/v1/users/9/unread")
        .await
        .problem(401, "token_expired");
}
