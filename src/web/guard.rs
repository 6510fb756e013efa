//! Decides which requests are served. If a token is set, a request needs it or the cookie that it earns. Without one,
//! only requests to localhost are served. Unless it has the token, a request that another web site makes through the
//! user's browser is refused.

use super::error_response;
use axum::Form;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use base64::Engine;
use std::{collections::HashMap, sync::Arc};
use subtle::ConstantTimeEq;

const COOKIE: &str = "bucketload_session";
const SIGN_IN_PAGE: &str = include_str!("page/sign-in.html");
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; img-src data:; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub struct Guard {
    token: Option<String>,
    /// The random value of a signed-in browser's cookie. It is not the token, because browsers also send a cookie to
    /// the host's other ports.
    session: String,
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Compares in constant time.
fn equals_secret(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

impl Guard {
    pub fn new(token: Option<String>) -> Self {
        Guard { token, session: uuid::Uuid::new_v4().simple().to_string() }
    }

    /// Whether the request has the token: as a bearer token, as the password of basic authentication, or in the URL.
    fn has_token(&self, request: &Request) -> bool {
        let Some(token) = &self.token else { return false };
        let (scheme, credentials) =
            header_text(request.headers(), "authorization").and_then(|value| value.split_once(' ')).unwrap_or_default();
        let basic =
            base64::prelude::BASE64_STANDARD.decode(credentials).ok().and_then(|pair| String::from_utf8(pair).ok());
        let mut query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        (scheme.eq_ignore_ascii_case("bearer") && equals_secret(credentials.trim(), token))
            || basic
                .is_some_and(|pair| pair.split_once(':').is_some_and(|(_, password)| equals_secret(password, token)))
            || query.any(|(name, value)| name == "token" && equals_secret(&value, token))
    }

    fn has_session(&self, headers: &HeaderMap) -> bool {
        let mut cookies = header_text(headers, "cookie")
            .unwrap_or_default()
            .split(';')
            .filter_map(|cookie| cookie.trim().split_once('='));
        cookies.any(|(name, value)| name == COOKIE && equals_secret(value, &self.session))
    }

    fn signed_in(&self) -> Response {
        (
            [(header::SET_COOKIE, format!("{COOKIE}={}; HttpOnly; SameSite=Strict; Path=/", self.session))],
            Redirect::to("./"),
        )
            .into_response()
    }

    /// The response to give in place of serving the request: an error, the sign-in page or a redirect. None lets it
    /// through.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let (headers, path) = (request.headers(), request.uri().path());
        let opens_page = path == "/" && request.method() == Method::GET;
        if path == "/healthz" {
            return None;
        } else if self.has_token(request) {
            // A browser that opens the page with the token in its URL gets the cookie, and a redirect that takes the
            // token out of the address bar.
            return (opens_page && request.uri().query().is_some() && headers.contains_key("sec-fetch-mode"))
                .then(|| self.signed_in());
        }
        let host = header_text(headers, "host").unwrap_or_default();
        let is_foreign = match header_text(headers, "sec-fetch-site") {
            Some(site) => !matches!(site, "same-origin" | "none"),
            None => header_text(headers, "origin")
                .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, origin)| origin != host)),
        };
        match &self.token {
            _ if is_foreign && !opens_page => {
                Some(error_response(StatusCode::FORBIDDEN, "requests from other web sites are refused"))
            }
            // This stops DNS rebinding, in which another site makes its own name resolve to this machine.
            None if !names_this_machine(host) => {
                Some(error_response(StatusCode::FORBIDDEN, "without a token, only localhost is served"))
            }
            None => None,
            Some(_) if path == "/sign-in" || self.has_session(headers) => None,
            Some(_) if opens_page => Some(sign_in_page("")),
            Some(_) => Some(
                (
                    [(header::WWW_AUTHENTICATE, "Bearer")],
                    error_response(StatusCode::UNAUTHORIZED, "the token is missing or wrong"),
                )
                    .into_response(),
            ),
        }
    }
}

fn names_this_machine(host: &str) -> bool {
    match url::Url::parse(&format!("http://{host}")).ok().as_ref().and_then(url::Url::host) {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn sign_in_page(error: &str) -> Response {
    (StatusCode::UNAUTHORIZED, Html(SIGN_IN_PAGE.replace("{error}", error))).into_response()
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn sign_in(State(guard): State<Arc<Guard>>, Form(form): Form<HashMap<String, String>>) -> Response {
    match (&guard.token, form.get("token")) {
        (Some(token), Some(given)) if equals_secret(given, token) => guard.signed_in(),
        _ => sign_in_page("That is not the token."),
    }
}
