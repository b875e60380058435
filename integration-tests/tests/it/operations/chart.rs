//! The Helm chart, on a real kube-apiserver. It runs no pods, so the test runs what they would.

use std::io::Write;
use std::process::Stdio;

use fanfare_testkit::{Build, Child, Servers, TOKEN_SECRET, free_port};
use tempfile::TempDir;

use super::*;

const CHART: &str = "deploy/helm/fanfare";
const COUNTER_KEY: &str = "a-key-for-counts-alone";
const OPTIONAL: &str = "keda.enabled=true,monitoring.serviceMonitor=true,monitoring.prometheusRule=true,monitoring.dashboard=true,tlsSecret=tls";

struct Kubernetes {
    _servers: [Child; 2],
    folder: TempDir,
}

impl Kubernetes {
    /// With a namespace `fanfare` that enforces the restricted Pod Security level, and warns of it.
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let [client, peer, api] = [(); 3].map(|()| free_port());
        let token = format!("{:032x}", rand::random::<u128>());
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{"name": "it", "cluster": {"server": format!("https://127.0.0.1:{api}"), "certificate-authority": "certs/apiserver.crt"}}],
            "users": [{"name": "it", "user": {"token": token}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": "fanfare"}}],
        });
        std::fs::write(folder.path().join("config"), config.to_string()).unwrap();
        std::fs::write(
            folder.path().join("tokens"),
            format!("{token},admin,1,system:masters"),
        )
        .unwrap();
        run(Command::new(tool("openssl"))
            .args(["genrsa", "-out", "sa.key", "2048"])
            .current_dir(&folder));
        let spawn = |line: String| {
            let mut words = line.split_whitespace();
            let mut command = Command::new(tool(words.next().unwrap()));
            command
                .args(words)
                .current_dir(&folder)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            Child::spawn(command)
        };
        let (client, peer) = (
            format!("http://127.0.0.1:{client}"),
            format!("http://127.0.0.1:{peer}"),
        );
        let servers = [
            spawn(format!(
                "etcd --data-dir etcd --listen-client-urls {client} --advertise-client-urls {client} --listen-peer-urls {peer}
                 --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
            )),
            spawn(format!(
                "kube-apiserver --etcd-servers {client} --cert-dir certs --secure-port {api} --bind-address 127.0.0.1
                 --advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file tokens
                 --service-account-key-file sa.key --service-account-signing-key-file sa.key
                 --service-account-issuer https://127.0.0.1 --service-cluster-ip-range 10.0.0.0/24"
            )),
        ];
        let kubernetes = Self {
            folder,
            _servers: servers,
        };
        until("the API server", async || {
            kubernetes
                .command("kubectl get --raw /readyz")
                .output()
                .unwrap()
                .status
                .success()
        })
        .await;
        let level = json!({"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"});
        kubernetes.apply("", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fanfare", "labels": level}}).to_string());
        kubernetes
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(tool(words.next().unwrap()));
        command
            .args(words)
            .current_dir(repository(""))
            .env("HOME", self.folder.path());
        command.env("KUBECONFIG", self.folder.path().join("config"));
        command
    }

    /// Returns the objects as the server has them, and its warnings.
    fn apply(&self, options: &str, manifests: &str) -> (Value, String) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(manifests.as_bytes()).unwrap();
        let (objects, warnings) = run(self
            .command(&format!("kubectl apply -o json {options} -f"))
            .arg(file.path()));
        (serde_json::from_str(&objects).unwrap(), warnings)
    }

    fn get(&self, kind: &str) -> Vec<Value> {
        let (list, _) = run(&mut self.command(&format!("kubectl get {kind} -o json")));
        serde_json::from_str::<Value>(&list).unwrap()["items"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// The operators' own kinds, without their validation.
    fn define(&self, group: &str, version: &str, kind: &str) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions =
            json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions},
        });
        self.apply("", &definition.to_string());
        run(&mut self.command(&format!(
            "kubectl wait --for condition=established crd/{plural}.{group}"
        )));
    }
}

/// A workload's container as a process, with `secret` standing in for the existing Secret.
fn container(workload: &Value, secret: &Value) -> Command {
    let pod = workload["spec"].get("template").unwrap_or(workload);
    let container = &pod["spec"]["containers"][0];
    let mut words = container["command"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_str().unwrap());
    let mut command = Command::new(Build::Today.binary(words.next().unwrap()));
    command.args(words).env_clear();
    for variable in container["env"].as_array().unwrap() {
        let reference = &variable["valueFrom"]["secretKeyRef"];
        match reference["key"]
            .as_str()
            .map_or(&variable["value"], |key| &secret[key])
            .as_str()
        {
            Some(value) => _ = command.env(variable["name"].as_str().unwrap(), value),
            None => assert_eq!(reference["optional"], true, "{variable}"),
        }
    }
    command
}

fn assert_has_every_url_and_a_folder(pod: &Value) {
    let find = |list: &Value, field: &str, wanted: &Value| {
        let mut entries = list.as_array().unwrap().iter();
        entries
            .find(|entry| entry[field] == *wanted)
            .unwrap()
            .clone()
    };
    let container = &pod["containers"][0];
    for (variable, url) in [
        ("FANFARE_DM_URL", "http://trial-dm-api"),
        ("FANFARE_COUNTER_URL", "http://trial-counter-service"),
        ("FANFARE_LIKES_URL", "http://trial-like-graph-service"),
    ] {
        assert_eq!(
            find(&container["env"], "name", &variable.into())["value"],
            url
        );
    }
    let mount = find(
        &container["volumeMounts"],
        "mountPath",
        &container["workingDir"],
    );
    assert_ne!(mount["readOnly"], true);
    assert!(find(&pod["volumes"], "name", &mount["name"])["emptyDir"].is_object());
}

#[tokio::test]
#[cfg_attr(not(helm), ignore = "kube-apiserver and helm come from conda-forge")]
async fn it_installs_with_no_warning_and_its_containers_start() {
    let (kubernetes, deployment) = (Kubernetes::start().await, Deployment::new().await);
    let brokers = Servers::shared().kafka_brokers();
    let values = format!(
        "trial {CHART} -f {CHART}/ci/example-values.yaml --set kafka.brokers={brokers},kafka.prefix={}.,migration.replicationFactor=1,env.FANFARE_ITEM_SHARDS=2",
        deployment.name
    );
    let helm = |verb: &str, more: &str| kubernetes.command(&format!("helm {verb} {values} {more}"));
    let (_, warnings) = run(&mut helm("install", "--no-hooks"));
    assert!(!warnings.contains("PodSecurity"), "{warnings}");
    let (job, _) = run(&mut helm("template", "--show-only templates/migrate.yaml"));
    let (_, warnings) = kubernetes.apply(
        "--dry-run=server",
        &job.replace("runAsNonRoot: true", "runAsNonRoot: false"),
    );
    assert!(
        warnings.contains("PodSecurity"),
        "the server must be able to warn"
    );
    let (job, warnings) = kubernetes.apply("--dry-run=server", &job);
    assert_eq!(
        (
            warnings.as_str(),
            &job["metadata"]["annotations"]["helm.sh/hook"]
        ),
        ("", &json!("pre-install,pre-upgrade"))
    );
    let counts = [
        "deployments",
        "poddisruptionbudgets",
        "networkpolicies",
        "hpa",
    ]
    .map(|kind| kubernetes.get(kind).len());
    assert_eq!(counts, [5, 5, 5, 3]);

    let secret = json!({
        "mysql-url": deployment.setting("FANFARE_MYSQL_URL"), "redis-url": deployment.setting("FANFARE_REDIS_URL"),
        "api-keys": deployment.setting("FANFARE_API_KEYS"), "counter-key": COUNTER_KEY,
    });
    run(&mut container(&job, &secret));
    for workload in kubernetes.get("deployments") {
        let mut command = container(&workload, &secret);
        // There is no cluster DNS, and `spawn` moves the listening addresses to loopback.
        command.env(
            "FANFARE_COUNTER_URL",
            format!("http://127.0.0.1:{}", free_port()),
        );
        let mut service = Process::spawn(command);
        service.ready().await;
        let with_counter_key = service.api.with_key(COUNTER_KEY);
        match workload["metadata"]["name"].as_str().unwrap() {
            "trial-counter-service" => {
                let key = with_counter_key.get("/v1/key").await.expect(200);
                assert_eq!(key["scopes"], json!(["read"]));
            }
            "trial-dm-api" | "trial-like-graph-service" => {
                with_counter_key
                    .get("/v1/key")
                    .await
                    .problem(401, "unauthorized");
            }
            _ => {}
        }
    }

    let (console, _) = run(&mut helm(
        "template",
        "--set console=true -s templates/console.yaml",
    ));
    kubernetes.apply(
        "",
        r#"{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}"#,
    );
    let (mut console, warnings) = kubernetes.apply("", &console);
    assert_eq!(warnings, "");
    assert_has_every_url_and_a_folder(&console["spec"]);
    console["spec"]["containers"][0]["command"] = json!(["fanfare", "doctor"]);
    run(&mut container(&console, &secret));

    // KEDA refuses a workload that has any other autoscaler, and Helm deletes the old one last.
    for autoscaler in kubernetes.get("hpa") {
        assert_eq!(
            autoscaler["metadata"]["annotations"]["validations.keda.sh/hpa-ownership"],
            "false"
        );
    }
    let (over_ipv6, _) = run(&mut helm("template", "--set ipv6=true"));
    assert!(over_ipv6.contains("[::]:8080") && !over_ipv6.contains("0.0.0.0"));

    kubernetes.define("keda.sh", "v1alpha1", "ScaledObject");
    kubernetes.define("monitoring.coreos.com", "v1", "ServiceMonitor");
    kubernetes.define("monitoring.coreos.com", "v1", "PrometheusRule");
    let writers_at_most = |budget: u32| {
        run(&mut helm(
            "upgrade",
            &format!(
                "--no-hooks --set {OPTIONAL},services.shard-writer.maxReplicas=99,mysql.connectionBudget={budget}"
            ),
        ));
        let scaled = kubernetes
            .get("scaledobjects")
            .into_iter()
            .find(|it| it["metadata"]["name"] == "trial-shard-writer");
        scaled.unwrap()["spec"]["maxReplicaCount"].as_u64().unwrap()
    };
    assert_eq!(writers_at_most(5000), 20, "one for each partition");
    assert_eq!(
        kubernetes.get("hpa").len(),
        1,
        "only dm-api has no lag to scale on"
    );
    assert!((3..20).contains(&writers_at_most(500)));
    assert_eq!(kubernetes.get("prometheusrules,servicemonitors").len(), 2);
    for (setting, cause) in [
        ("mysql.connectionBudget=100", "short of"),
        ("kafka.broker=x", "broker"),
    ] {
        let refusal = helm("template", &format!("--set {setting}"))
            .output()
            .unwrap();
        assert!(
            !refusal.status.success() && String::from_utf8(refusal.stderr).unwrap().contains(cause)
        );
    }
}

#[tokio::test]
#[cfg_attr(not(helm), ignore = "kube-apiserver and helm come from conda-forge")]
async fn the_device_port_is_off_until_asked_for_and_is_exposed_alone() {
    let (kubernetes, deployment) = (Kubernetes::start().await, whole().await);
    let helm = |verb: &str, more: &str| {
        kubernetes.command(&format!(
            "helm {verb} trial {CHART} -f {CHART}/ci/example-values.yaml {more}"
        ))
    };
    let (by_default, _) = run(&mut helm("template", ""));
    assert!(!by_default.to_lowercase().contains("device"));
    let without_keys = helm("template", "--set devices.enabled=true")
        .output()
        .unwrap();
    let complaint = String::from_utf8(without_keys.stderr).unwrap();
    assert!(complaint.contains("a way to check tokens"), "{complaint}");
    let (with_key_set, _) = run(&mut helm(
        "template",
        "--set devices.enabled=true,devices.jwksUrl=https://login.example.com/keys",
    ));
    assert!(with_key_set.contains(r#""FANFARE_DEVICE_LISTEN", value: "0.0.0.0:8081""#));
    assert!(with_key_set.contains("name: devices, containerPort: 8081"));
    assert!(with_key_set.contains("FANFARE_TOKEN_JWKS_URL"));
    assert!(!with_key_set.contains("token-secrets"));

    let options = format!(
        "--no-hooks -f {CHART}/ci/devices-values.yaml --set kafka.brokers={},kafka.prefix={}.",
        Servers::shared().kafka_brokers(),
        deployment.name
    );
    run(&mut helm("install", &options));
    let installed = |kind: &str, name: &str| {
        let mut objects = kubernetes.get(kind).into_iter();
        objects
            .find(|object| object["metadata"]["name"] == name)
            .unwrap()
    };
    let ingress = installed("ingresses", "trial-dm-api-devices");
    assert_eq!(
        ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"],
        json!({"name": "trial-dm-api-devices", "port": {"name": "devices"}})
    );
    assert_eq!(
        ingress["metadata"]["annotations"]["nginx.ingress.kubernetes.io/proxy-buffering"],
        "off"
    );
    let service = installed("services", "trial-dm-api-devices");
    let workload = installed("deployments", "trial-dm-api");
    assert_eq!(
        service["spec"]["selector"],
        workload["spec"]["selector"]["matchLabels"]
    );
    assert_eq!(
        service["spec"]["ports"],
        json!([{"name": "devices", "port": 80, "protocol": "TCP", "targetPort": "devices"}])
    );
    let policy = installed("networkpolicies", "trial-dm-api");
    let ports_open_to_devices: Vec<_> = policy["spec"]["ingress"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|rule| rule["from"].to_string().contains("public-ingress"))
        .map(|rule| rule["ports"].clone())
        .collect();
    assert_eq!(
        ports_open_to_devices,
        [json!([{"port": "devices", "protocol": "TCP"}])]
    );

    let secret = json!({
        "mysql-url": deployment.setting("FANFARE_MYSQL_URL"),
        "api-keys": deployment.setting("FANFARE_API_KEYS"),
        "token-secrets": TOKEN_SECRET,
    });
    let mut dm_api = Process::spawn(container(&workload, &secret));
    dm_api.ready().await;
    for (audience, status) in [("example-app", 200), ("fanfare", 401)] {
        let (token, _) = run(deployment
            .command("fanfare")
            .args(["token", "7"])
            .env("FANFARE_TOKEN_SECRETS", TOKEN_SECRET)
            .env("FANFARE_TOKEN_AUDIENCE", audience));
        let device = dm_api.devices.with_key(token.trim());
        assert_eq!(device.get("/v1/users/7/unread").await.status, status);
    }
}
