//! Serves the page and its answers, on loopback, to whoever has the URL. No request names a file.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use tokio::sync::Mutex;

use super::{Bundle, Follower, Question, Viewed};

const MAX_QUESTION_BYTES: usize = 1 << 20;
/// The header that says which edition of the trace an answer is about.
const EDITION: HeaderName = HeaderName::from_static("clscope-edition");

pub struct Server {
    listener: TcpListener,
    pub port: u16,
    token: String,
}

struct Shared {
    follower: Follower,
    /// Walks take turns, which bounds memory. One whose asker has gone by its turn is never made.
    walking: Arc<Mutex<()>>,
}

impl Server {
    /// Port 0 stands for any that is free.
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}; give another with --port, or leave that out"))?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| anyhow::anyhow!("cannot get random bytes: {error}"))?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
            token: format!("{:032x}", u128::from_le_bytes(secret)),
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}:{}/{}/", Ipv4Addr::LOCALHOST, self.port, self.token)
    }

    /// Serves until the process is ended.
    pub fn serve(self, viewed: Viewed, bundle: Bundle) -> Result<()> {
        self.follow(Follower::fixed(viewed), bundle)
    }

    /// As [`Server::serve`], for a trace that may change.
    pub fn follow(self, follower: Follower, bundle: Bundle) -> Result<()> {
        let router = Router::new()
            .route("/{token}/", get(Html(Bytes::from(bundle.served()))))
            .route("/{token}/ask", post(ask))
            .route("/{token}/state", get(state))
            .layer(DefaultBodyLimit::max(MAX_QUESTION_BYTES))
            .layer(middleware::from_fn_with_state(Arc::new(Guard::new(self.token, bundle)?), guard))
            .with_state(Arc::new(Shared { follower, walking: Arc::default() }));
        self.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async { Ok(axum::serve(tokio::net::TcpListener::from_std(self.listener)?, router).await?) })
    }
}

type Refusal = (StatusCode, String);

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T, Refusal> {
    let done = tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    done.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
}

async fn state(State(shared): State<Arc<Shared>>) -> Result<Response, Refusal> {
    let state = blocking(move || Ok(serde_json::to_string(&shared.follower.look(true).1)?)).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], state).into_response())
}

async fn ask(State(shared): State<Arc<Shared>>, body: Bytes) -> Result<Response, Refusal> {
    let question: Question =
        serde_json::from_slice(&body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    let turn = if question.is_slow() { Some(shared.walking.clone().lock_owned().await) } else { None };
    let answering = blocking(move || {
        let (_turn, (viewed, state)) = (turn, shared.follower.look(false));
        state
            .failure
            .map_or_else(|| Ok((viewed.answer(question)?, state.edition)), |failure| Err(anyhow::Error::msg(failure)))
    });
    let (answer, edition) = answering.await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], [(EDITION, edition.to_string())], answer).into_response())
}

struct Guard {
    token: String,
    policy: HeaderValue,
}

impl Guard {
    fn new(token: String, bundle: Bundle) -> Result<Self> {
        Ok(Self { token, policy: format!("{}; frame-ancestors 'none'", bundle.policy("'self'")).try_into()? })
    }

    /// Takes as long wherever they differ.
    fn is_token(&self, given: &str) -> bool {
        let difference = given.bytes().zip(self.token.bytes()).fold(0, |difference, (a, b)| difference | a ^ b);
        given.len() == self.token.len() && difference == 0
    }
}

/// Another site can point its own name at loopback, but cannot change the name that the browser sends. The port may
/// be any, since a forwarded one may differ.
fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}

async fn guard(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let mut response = if !host.is_some_and(is_loopback) {
        (StatusCode::FORBIDDEN, "The viewer answers only at 127.0.0.1 or localhost.\n").into_response()
    } else if !request.uri().path().split('/').nth(1).is_some_and(|given| guard.is_token(given)) {
        (StatusCode::FORBIDDEN, "Open the whole URL that `clscope view` printed.\n").into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, guard.policy.clone()),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}
