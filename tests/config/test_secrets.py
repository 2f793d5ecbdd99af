"""Which values are secrets. All of them here are made up."""

import base64
import json
import random

import pytest

from branchwork.config.secret_files import is_secret
from branchwork.config.secrets import Secrets

TOKEN = "q7Zr2mXv9KpL4wNc8TbY3hGd6FsJ"


@pytest.fixture
def hide(workspace):
    def hide(text):
        secrets = Secrets([workspace])
        secrets.refresh()
        return secrets.hide(text)

    return hide


@pytest.mark.parametrize(
    ("name", "content", "secret"),
    [
        (".env", "STRIPE={}", TOKEN),
        (".env", "# OLD_API_KEY={}  # until May", "the-former-key"),
        (".env", 'DB_PASSWORD="{}"', "two words # and more"),
        (".env", "DATABASE_URL=postgres://app:{}@db/app", "p@ss:w0rd"),
        (".env", "HOOK=https://hooks.example.com/services/{}", TOKEN),
        (".env", "API=https://example.com/v1?apikey={}&page=1", "abc12345"),
        (".env", 'KEY="-----BEGIN PRIVATE KEY-----\\n{}\\n-----END PRIVATE KEY-----"', TOKEN),
        (".env", 'ACCOUNT={{"type": "service", "private_key": "{}"}}', "made-up-private"),
        (".env", "\ufeffSECRET_KEY_BASE={}\r\n", "пароль-для-базы"),
        (".envrc", "export HOST=db TOKEN='{}'", "tok-1234"),
        (".envrc", "export TOKEN={}; export HOST=db", "tok-1234"),
        ("deploy/prod.env", "adminPassword = {}", "hunter2"),
        (".npmrc", "//registry.example.com/:_authToken={}", "npm-made-up-token"),
        (".npmrc", "_auth={}", "dXNlcjpwYXNz"),
        (".netrc", "machine example.com login me password {}", "n3trc-pass"),
        (".netrc", "machine example.com\n  login me\n  password {}\n", "n3trc-pass"),
        (".pypirc", "[index]\nusername = __token__\npassword: {}", "made-up-upload"),
        (".git-credentials", "https://me:{}@example.com", "git%40pass1"),
        (".git/config", '[remote "origin"]\n\turl = https://me:{}@example.com/a.git', "remote-pass1"),
        (".git/modules/a/config", "[remote]\nurl = https://{}@example.com/a.git", TOKEN),
        (".git/config", "[http]\nextraheader = AUTHORIZATION: basic {}", "eDp0b2tlbjEyMw=="),
        (".pgpass", "localhost:5432:app:me:{}", "pg-pass-1"),
        ("keys/id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----", TOKEN),
        ("id_ed25519", "{}\n", "made-up-key"),
        ("config/master.key", "{}", "0f1e2d3c4b5a69788796a5b4c3d2e1f0"),
        *((name, "TOKEN={}", "tok-1234") for name in (".env-prod", ".env_local", ".env~", "prod.env.bak", "env.local")),
        *((".env", f"{name}={{}}", "tok-1234") for name in ("DBPASS", "SESSION_COOKIE")),
        (".env", "DB_PASSWORD='{}'", "$ecr3tPass"),
        (".env", "DB_PASSWORD=`{}`", "back-tick-1"),
        (".env", 'MNEMONIC="{}"', "apple river stone lamp"),
        (".env", 'SIGNING_SECRET="first-line-1\r\n{}"\r\n', "second-line-2"),
        ("k8s/secrets.yaml", "stringData:\n  password: |\n    {}\n  user: me", "block-pass-1"),
        ("secrets.prod.yaml", "password: {}", "yaml-pass-1"),
        (".netrc.bak", "machine example.com password {}", "n3trc-pass"),
        (".docker/config.json", '{{"auths": {{"a": {{"auth": "{}"}}}}}}', "dXNlcjpwYXNz"),
        (".kube/config", "users:\n- user:\n    token: {}", "kube-token-1"),
        (".m2/settings.xml", "<server><password>{}</password></server>", "maven-pass-1"),
        ("client_secret_1.apps.json", '{{"client_secret": "{}"}}', "client-made-up"),
        ("prod.auto.tfvars.json", '{{"db_password": "{}"}}', "tf-pass-1"),
        ("terraform.tfstate", '"password": "{}",', "tf-pass-1"),
        *((name, "{}\n", "lone-value-1") for name in (".vault-token", "api_key.txt", "secrets/db", ".vault_pass")),
        ("deploy_key", "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----", TOKEN),
        (".mcp.json", '{{"env": {{"TRACKER_TOKEN": "{}"}}}}', "tracker-made-up"),
        ("app/local_settings.py", "SECRET_KEY = '{}'", "django-made-up"),
        ("wp-config.php", "define( 'DB_PASSWORD', '{}' );", "wp-pass-1"),
        ("credentials.json", '{{"id":"a","client_secret":"{}"}}', "client-made-up"),
    ],
)
def test_a_secret_is_masked_in_its_file_and_by_itself(put, hide, name, content, secret):
    put(name, content.format(secret))
    assert secret not in hide(content.format(secret))
    assert hide(f"it is {secret}.").startswith("it is [secret ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", '{"password": "Summer2024!", "primary_key": "customer_number"}'),
        ("config/database.yml", "password: Summer2024!\nprimary_key: customer_number"),
        ("app/src/application-prod.properties", "spring.datasource.password=Summer2024!"),
        ("k8s/db-secret.yaml", "password: Summer2024!\nkey: customer_number"),
        ("NuGet.Config", '<add key="ClearTextPassword" value="Summer2024!" />'),
        ("config.py", "API_KEY = 'Summer2024!'\nTOKEN = customer_number"),
    ],
)
def test_a_programs_settings_hold_secrets_only_if_git_ignores_them(put, hide, name, content):
    put(".gitignore", "build/")
    put(f"build/{name}", content)
    put(name, content)
    assert hide(content) == content
    put(".gitignore", f"/{name}")
    assert "Summer2024" not in hide(content) and hide("customer_number") == "customer_number"


@pytest.mark.parametrize(
    "text",
    [
        *(f"client = Client('{prefix}{{}}')" for prefix in ("ghp_", "sk-ant-api03-", "sk_live_", "xoxb-1-", "hf_")),
        "-aws_secret_access_key = {}/123456789ab",
        "Connecting to postgres://app:{}@db.example.com/app",
        '"-----BEGIN PRIVATE KEY-----\\n{0}{0}{0}\\n-----END PRIVATE KEY-----"',
        "-----BEGIN RSA PRIVATE KEY-----\n+{0}{0}{0}\n[cut]",
    ],
)
def test_a_secret_that_its_shape_gives_away_is_masked_in_any_text(hide, text):
    assert TOKEN[:12] not in hide(text.format(TOKEN))


def test_what_only_looks_like_a_secret_is_left(put, hide):
    put("bin/get-token", script := "#!/bin/sh\nTOKEN=read_from_the_vault\n")
    text = f"""{script} ghp_{"x" * 36} task-{TOKEN} {{"token": "{TOKEN}"}} postgres://app:{TOKEN}@localhost/app
        sk-learn-compatible-estimator-wrapper HEADER = "-----BEGIN PRIVATE KEY-----" # and more"""
    assert hide(text) == text


def test_harmless_values_are_left_in_all_text(put, hide):
    settings = """DEBUG=true
PORT=3000
NODE_ENV=development
APP_NAME=inventory-service
AWS_REGION=us-east-1
MODEL=claude-sonnet-4-5-20250929
API_URL=https://api.example.com/v1/customers
TOKEN_URL=https://example.com/oauth2/token
AUTH_METHOD=oauth2
MAX_TOKENS=128000
USE_AUTH=true
SSH_KEY=~/.ssh/deploy
API_KEY=${OTHER_KEY}
EMPTY_SECRET=
GOOGLE_APPLICATION_CREDENTIALS=service-account.json
AUTH_USER_MODEL=accounts.Customer
SETTINGS=myproject.settings.DevelopmentConfiguration
"""
    certificate = f"-----BEGIN CERTIFICATE-----\n{TOKEN}\n-----END CERTIFICATE-----\n"
    others = {".npmrc": "save-exact=true\nalways-auth=true\n", ".envrc": "dotenv_if_exists\n", "ca.pem": certificate}
    for name, text in {".env": settings, **others}.items():
        put(name, text)
    for text in (settings, *others.values()):
        assert hide(text) == text


def test_a_password_that_is_an_ordinary_word_is_masked_only_where_it_is_set(put, hide):
    settings = "DB_PASSWORD=postgres\nURL=postgres://app:admin@db\nDB_NAME=shop_development\nPASS=shop_development"
    put(".env", settings)
    assert hide(settings).count("[secret ") == 3
    source = "import postgres; admin = connect('shop_development')"
    assert hide(source) == source


def test_a_placeholder_from_the_example_file_is_no_secret_unless_it_is_random(put, hide):
    for name in (".env", ".env.example"):
        put(name, f"API_KEY=put-your-key-here\nTOKEN={TOKEN}")
    assert hide(f"put-your-key-here {TOKEN}") == "put-your-key-here [secret TOKEN]"


def test_a_secret_is_masked_when_it_is_cut_or_encoded(put, hide):
    put(".env", f"TOKEN={TOKEN}\nPASSWORD='a\"b/c d9!'")
    assert hide(f"{TOKEN[:21]}… …{TOKEN[5:]}") == "[secret TOKEN]… …[secret TOKEN]"
    assert hide(json.dumps('a"b/c d9!') + " a%22b%2Fc%20d9%21") == '"[secret PASSWORD]" [secret PASSWORD]'
    for user in ("a", "ab", "abc"):
        assert "[secret TOKEN]" in hide(base64.b64encode(f"{user}:{TOKEN}".encode()).decode())


def test_secrets_are_found_among_hundreds_of_keys(put, hide):
    keys = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(200)]
    for number, key in enumerate(keys):
        put(f"vectors/{number}.pem", f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----")
    put(".env", "pw=ab")
    assert hide(f"{keys[7][3:40]} and pw=ab") == "[secret 7.pem:1] and pw=[secret pw]"


def test_examples_and_public_keys_are_not_secret_files():
    assert not any(
        map(
            is_secret,
            [".env.example", ".env-sample", "jest.env.js", "sample.env", "id_rsa.pub", "env.py", "environment.yml"],
        )
    )
