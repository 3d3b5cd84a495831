"""Follows the set-up in docs/security.md, then logs in with the Java client, librdkafka and kafka-acls."""

import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from lab import Lab, require, require_equal
from provider import AUDIENCE, open_provider

PAGE = Path(__file__).resolve().parents[2] / "docs" / "security.md"
HOSTS = ["127.0.0.1", "127.0.0.2", "127.0.0.3"]
JAAS = "org.apache.kafka.common.security"

Settings = dict[str, str]


def blocks_of_page() -> list[str]:
    section = PAGE.read_text().split("\n## A secure cluster of three nodes\n")[1].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section.replace("10.0.0.", "127.0.0."), re.DOTALL)


def without_sasl(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if not key.startswith("sasl.")}


def round_trip(settings: Settings, value: str) -> str:
    """Sends a value with librdkafka, and returns what it reads back, or else the name of the failure."""
    outcomes: list[KafkaError | Message] = []

    def failed(error: KafkaError) -> None:
        if error.code() == KafkaError._AUTHENTICATION:
            outcomes.append(error)

    producer = Producer({**settings, "error_cb": failed, "message.timeout.ms": 60_000, "log_level": 0})
    producer.produce("orders", value, on_delivery=lambda error, message: outcomes.append(error or message))
    while not outcomes:
        producer.poll(0.1)
    producer.purge()
    producer.flush()
    sent = outcomes[0]
    if isinstance(sent, KafkaError):
        return sent.name()
    consumer = Consumer({**settings, "group.id": "shop", "enable.auto.commit": False})
    try:
        consumer.assign([TopicPartition("orders", sent.partition() or 0, sent.offset() or 0)])
        [message] = consumer.consume(1, 60)
        if message.error():
            raise KafkaException(message.error())
        consumer.commit(message=message, asynchronous=False)
        return (message.value() or b"").decode()
    finally:
        consumer.close()


class SecureCluster:
    """Each step goes on from what the earlier ones left."""

    def __init__(self, lab: Lab, issuer: str) -> None:
        self.lab = lab
        self.issuer = issuer
        self.home = lab.directory / "secure"
        (self.home / "bin").mkdir(parents=True)
        (self.home / "bin" / "millrace").symlink_to(Path(os.environ["MILLRACE_BINARY"]).resolve())
        self.preamble = f"export PATH={self.home}/bin:$PATH MILLRACE_CONTEXTS={self.home}/contexts.json no_proxy='*'; cd {self.home}\n"
        self.prepare, self.serve, self.administer, self.java_properties, self.librdkafka_properties, self.certify = blocks_of_page()

    def shell(self, script: str) -> str:
        return self.lab.run(["sh", "-ec", self.preamble + script])

    def read(self, name: str) -> str:
        return (self.home / name).read_text().strip()

    def settings(self, properties: str) -> Settings:
        text = properties.replace("PASSWORD", self.read("shop.password")).replace("ca.pem", str(self.home / "ca.pem"))
        return {key: value for key, _, value in (line.partition("=") for line in text.splitlines())}

    def java(self, *args: str | Path) -> str:
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self.issuer}/token"
        return self.shell(shlex.join(map(str, self.lab.java("logins", allowed, *args, level="error"))))

    def as_java_user(self, user: str, password: str) -> Settings:
        return {**self.settings(self.java_properties),
                "sasl.jaas.config": f'{JAAS}.scram.ScramLoginModule required username="{user}" password="{password}";'}

    def follow_the_page(self) -> None:
        self.shell(self.prepare)
        oidc = (f"export MILLRACE_OIDC_ISSUER={self.issuer} MILLRACE_OIDC_AUDIENCE={AUDIENCE} "
                "MILLRACE_OIDC_TENANT_CLAIM=org MILLRACE_OIDC_ROLES_CLAIM=groups")
        nodes = [self.lab.process(f"secure-{host}", ["sh", "-ec", f"{self.preamble}cd {host}; {oidc}; exec {self.serve}"]) for host in HOSTS]
        for node in nodes:
            node.start()
        self.lab.wait_for("the nodes to be ready", lambda: all(" is ready " in node.output() for node in nodes))
        # The page's reader still has this function from the first block.
        function = next(line for line in self.prepare.splitlines() if line.startswith("new_certificate()"))
        self.shell(f"{function}\n{self.administer}{self.certify}")
        require_equal(self.shell("millrace consume orders -N acme/default --from start --until end"), "hello\n", "the topic")
        self.shell("millrace user token create acme/shop >shop.token; cat shop.key shop.pem >shop.keystore")

    def log_in_with_java(self) -> None:
        page, password = self.settings(self.java_properties), self.read("shop.password")
        plain = f'{JAAS}.plain.PlainLoginModule required username="%s" password="%s";'
        logins = {
            "scram-512": page,
            "scram-256": {**page, "sasl.mechanism": "SCRAM-SHA-256"},
            "plain": {**page, "sasl.mechanism": "PLAIN", "sasl.jaas.config": plain % ("acme/shop", password)},
            "token": {**page, "sasl.mechanism": "PLAIN", "sasl.jaas.config": plain % ("token", self.read("shop.token"))},
            "oidc": {**page, "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url": f"{self.issuer}/token",
                     "sasl.login.callback.handler.class": f"{JAAS}.oauthbearer.OAuthBearerLoginCallbackHandler",
                     "sasl.jaas.config": f'{JAAS}.oauthbearer.OAuthBearerLoginModule required clientId="shop" clientSecret="any";'},
            "certificate": {**without_sasl(page), "security.protocol": "SSL",
                            "ssl.keystore.type": "PEM", "ssl.keystore.location": "shop.keystore"},
        }
        files = [str(self.lab.properties(f"secure/{name}", settings)) for name, settings in logins.items()]
        wrong = self.lab.properties("secure/wrong", self.as_java_user("acme/shop", "wrong"))
        require_equal(self.java("Logins", "orders", *files, wrong).splitlines(), [*files, "SaslAuthenticationException"], "the outcomes")

    def log_in_with_librdkafka(self) -> None:
        page = self.settings(self.librdkafka_properties)
        logins = {
            "scram-512": page,
            "scram-256": {**page, "sasl.mechanism": "SCRAM-SHA-256"},
            "plain": {**page, "sasl.mechanism": "PLAIN"},
            "token": {**page, "sasl.mechanism": "PLAIN", "sasl.username": "token", "sasl.password": self.read("shop.token")},
            "oidc": {**without_sasl(page), "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc",
                     "sasl.oauthbearer.token.endpoint.url": f"{self.issuer}/token",
                     "sasl.oauthbearer.client.id": "shop", "sasl.oauthbearer.client.secret": "any"},
            "certificate": {**without_sasl(page), "security.protocol": "SSL",
                            "ssl.certificate.location": str(self.home / "shop.pem"), "ssl.key.location": str(self.home / "shop.key")},
        }
        require_equal([round_trip(settings, name) for name, settings in logins.items()], list(logins), "the outcomes")
        require_equal(round_trip({**page, "sasl.password": "wrong"}, "wrong"), "_AUTHENTICATION", "a wrong password's outcome")

    def change_acls(self) -> None:
        self.shell("millrace user create acme/boss --role admin --new-password-file shop.password\n"
                   "millrace user create acme/guest --new-password-file shop.password")
        boss = self.lab.properties("secure/boss", self.as_java_user("acme/boss", self.read("shop.password")))
        guest = {**self.settings(self.librdkafka_properties), "sasl.username": "acme/guest"}

        def kafka_acls(arguments: str) -> str:
            return self.java("org.apache.kafka.tools.AclCommand", "--bootstrap-server", f"{HOSTS[0]}:9092", "--command-config", boss,
                             *arguments.split())

        def guest_gets(outcome: str) -> None:
            self.lab.wait_for(f"the guest to get {outcome}", lambda: round_trip(guest, "let in") == outcome, 60)

        rights = "--allow-principal User:acme/guest --producer --consumer --topic ord --group shop --resource-pattern-type prefixed"
        guest_gets("TOPIC_AUTHORIZATION_FAILED")
        kafka_acls(f"--add {rights}")
        guest_gets("let in")
        listed = kafka_acls("--list --topic orders --resource-pattern-type match")
        require("name=ord, patternType=PREFIXED" in listed and "guest, host=*, operation=WRITE, permissionType=ALLOW" in listed,
                f"kafka-acls lists:\n{listed}")
        kafka_acls(f"--remove --force {rights}")
        guest_gets("TOPIC_AUTHORIZATION_FAILED")

    def revoke_across_nodes(self) -> None:
        first, second, third = (f"https://{host}:8080/v1" for host in HOSTS)
        curl = "curl --silent --show-error --cacert ca.pem"
        self.lab.write("secure/session.json", json.dumps({"user": "acme/shop", "password": self.read("shop.password")}))
        headers = self.shell(f"{curl} --fail --include {first}/session -H 'Content-Type: application/json' -d @session.json")
        [cookie] = re.findall(r"millrace_session=[^;]+", headers)
        stream = self.lab.directory / "events"
        stream.touch()
        watch = f"{curl} --no-buffer --cookie {cookie} '{third}/namespaces/acme/default/events?topic=orders&from=start' >{stream}"
        with ThreadPoolExecutor(1) as pool:
            watching = pool.submit(self.shell, watch)
            self.lab.wait_for("a message at the third node", lambda: '"hello"' in stream.read_text(), 60)
            self.shell(f"{curl} --fail --cookie {cookie} -X DELETE {second}/session")
            watching.result()
        require("the login was revoked" in stream.read_text(), f"the stream ended with {stream.read_text()[-200:]}")

    def find_no_secret(self) -> None:
        for process in self.lab.processes:
            process.check()
            process.kill()
        secrets = [self.read(name) for name in ("admin.password", "shop.password", "shop.token", "cluster.secret", "master.key")]
        stored = [file for file in self.home.glob("*/millrace-data/**/*") if file.is_file()]
        require(stored, "the nodes have no files")
        for file in [*stored, *self.lab.logs.glob("secure-*.log")]:
            content = file.read_bytes()
            require(not any(secret.encode() in content for secret in secrets), f"{file} holds a secret")


def check_secure_cluster(lab: Lab) -> int:
    """Returns how many checks passed. The usual ports must be free."""
    with open_provider(lab.directory / "provider.key", {"sub": "robot", "org": "acme", "groups": ["writer", "reader"]}) as issuer:
        cluster = SecureCluster(lab, issuer)
        steps = {
            "the commands of docs/security.md make a secure cluster": cluster.follow_the_page,
            "java logs in over TLS in every way": cluster.log_in_with_java,
            "confluent logs in over TLS in every way": cluster.log_in_with_librdkafka,
            "kafka-acls gives, lists and takes away rights": cluster.change_acls,
            "logging out at one node ends a stream at another": cluster.revoke_across_nodes,
            "no log or data file holds a secret": cluster.find_no_secret,
        }
        for what, step in steps.items():
            step()
            lab.passed(what)
    return len(steps)
