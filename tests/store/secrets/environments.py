"""Made-up environments: connection strings in many syntaxes, and what CI services and frameworks really set."""

import string
import uuid
from urllib.parse import quote

# PW stands for the password. URL stands for the same, percent-encoded.
CONNECTIONS = [
    "postgres://app:URL@db:5432/shop?sslmode=require",
    "postgres://app:PW@db/shop",
    "redis://:URL@cache:6379/0",
    "mongodb+srv://app:URL@one.example.org,two.example.org/shop",
    "amqps://app:URL@queue.example.org/vhost",
    "jdbc:postgresql://db/shop?user=app&password=URL&ssl=true",
    "jdbc:sqlserver://db:1433;user=sa;password=PW;encrypt=true",
    "jdbc:oracle:thin:app/PW@db:1521/shop",
    "jdbc:oracle:thin:app/PW@//db:1521/shop",
    "Server=db;User Id=sa;Password=PW",
    "Server=db; User Id=sa; Password = PW; Pooling=true",
    "Password=PW;Server=db",
    'Data Source=db;Password="PW";User ID=sa',
    "Driver={ODBC Driver 18};Server=db;Uid=sa;Pwd={PW};",
    "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=PW;EndpointSuffix=example.org",
    "Endpoint=sb://bus.example.org/;SharedAccessKeyName=send;SharedAccessKey=PW",
    "host=db user=app password=PW dbname=shop",
    "host=db password='PW' dbname=shop",
    "cache:6380,password=PW,ssl=True",
    "app:PW@tcp(db:3306)/shop?parseTime=true",
    "mysql:host=db;dbname=shop;user=app;password=PW",
    "api-key=PW,team=shop",
    "Authorization=Bearer%20URL",
    "Authorization: Bearer PW",
    '{"db": {"user": "app", "password": "PW"}}',
    "user: app\npassword: PW\nhost: db",
    "-Xmx2g -Dspring.datasource.password=PW -Dmode=prod",
    "--host db --password PW --verbose",
    'org.apache.kafka.common.security.plain.PlainLoginModule required username="app" password="PW";',
]
# Nothing here says which part is the password, so only a generated one can be found.
UNMARKED = [
    "PW",
    "app/PW@db:1521/shop",
    "db:5432:shop:app:PW",
    "mysql -uapp -pPW shop",
    "https://hooks.example.org/services/T01/B02/PW",
    "https://PW@errors.example.org/42",
    "app|PW|db",
    "machine db login app password PW",
    '["db", 5432, "app", "PW"]',
    "Server=db;Kennwort=PW",
]
NAMES = ["DATABASE_URL", "ConnectionStrings__Default", "UPSTREAM", "JAVA_OPTS", "STRIPE_SK_EU", "X", "BACKEND_ID_MAP"]


def generated(random):
    """A token as password managers and services make them."""
    letters = string.ascii_letters + string.digits
    alphabet, sizes = random.choice(
        [(letters, (16, 20, 32, 40)), ("0123456789abcdef", (24, 32, 64)), (letters + "-_", (32, 43)), ("", ())]
    )
    if not alphabet:
        return str(uuid.UUID(int=random.getrandbits(128), version=4))
    return "".join(random.choices(alphabet, k=random.choice(sizes)))


def chosen(random):
    """A password as people make them."""
    words = random.sample(["winter", "Harbour", "otter", "Maple", "lantern", "copper"], 2)
    return random.choice(["", "!", "$", "-", "/", "*"]).join(words) + str(random.randrange(10, 9999))


def planted(random):
    """Return a variable's name and value, and the secret in it."""
    marked = random.random() < 0.7
    secret = chosen(random) if marked and random.random() < 0.5 else generated(random)
    template = random.choice(CONNECTIONS if marked else UNMARKED)
    value = template.replace("URL", quote(secret, safe="")) if "URL" in template else template.replace("PW", secret)
    return random.choice(NAMES), value, secret


def _parsed(text):
    return dict(line.split("=", 1) for line in text.strip().splitlines())


def github_actions(commit):
    work = "/home/runner/work"
    return _parsed(f"""
CI=true
GITHUB_ACTION=__run_2
GITHUB_ACTION_REF=v4
GITHUB_ACTION_REPOSITORY=actions/checkout
GITHUB_ACTOR=dependabot[bot]
GITHUB_ACTOR_ID=49699333
GITHUB_API_URL=https://api.github.com
GITHUB_BASE_REF=main
GITHUB_ENV={work}/_temp/_runner_file_commands/set_env_7c1f0b9e-52d4-4a8e-b3f6-0d9a41c7e2b5
GITHUB_EVENT_NAME=pull_request
GITHUB_EVENT_PATH={work}/_temp/_github_workflow/event.json
GITHUB_HEAD_REF=dependabot/npm_and_yarn/jsonwebtoken-9.0.2
GITHUB_JOB=review
GITHUB_REF=refs/pull/1482/merge
GITHUB_REPOSITORY=example/password-manager
GITHUB_RUN_ID=11873459021
GITHUB_SHA={commit}
GITHUB_WORKFLOW=Secret scanning and review
GITHUB_WORKFLOW_REF=example/password-manager/.github/workflows/review.yml@refs/pull/1482/merge
GITHUB_WORKFLOW_SHA=9f3b7c1e5a2d48f06b9e1c7a3d5f82e4b6a0c9d1
GITHUB_WORKSPACE={work}/password-manager/password-manager
BASE={commit}
SHORT={commit[:16]}
EARLIER_RUN=20260302-091500-3fa9c07be1
INVOCATION_ID=5d1c8e7f20b94a36a7e3f91c0b6d4e28
RUNNER_TRACKING_ID=github_0b7e3c91-6f24-4d5a-9c18-e2a7f4b30d66
RUNNER_NAME=GitHub Actions 1000004217
RUNNER_TOOL_CACHE=/opt/hostedtoolcache
ImageOS=ubuntu24
ImageVersion=20260223.1.0
IMAGE=registry.example.org/shop:release@sha256:{"3fa9c07be15d2846" * 4}
JAVA_HOME_17_X64=/usr/lib/jvm/temurin-17-jdk-amd64
LD_LIBRARY_PATH=/opt/hostedtoolcache/Python/3.12.7/x64/lib:/nix/store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-zlib/lib
REVIEWER=ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIK2mXw9RtB4nLc8HyD3fJs6PZq7vK2mXw9RtB4nLc8Hy reviewer
DEBIAN_FRONTEND=noninteractive
DOTNET_SKIP_FIRST_TIME_EXPERIENCE=1
ANTHROPIC_MODEL=claude-sonnet-4-5-20250929
LOCAL_MODEL=Qwen2.5-Coder-32B-Instruct-Q4_K_M
""")


DJANGO = _parsed("""
DJANGO_SETTINGS_MODULE=shop.settings.production
DJANGO_SECRET_KEY=insecure
DJANGO_ALLOWED_HOSTS=localhost,127.0.0.1,shop.example.org
DATABASE_URL=postgres://postgres:postgres@localhost:5432/test_shop
CELERY_BROKER_URL=amqp://guest:guest@localhost:5672//
CACHE_KEY_PREFIX=storefront
DEFAULT_FROM_EMAIL=Shop <noreply@example.org>
EMAIL_BACKEND=django.core.mail.backends.console.EmailBackend
PASSWORD_HASHER=Argon2PasswordHasher
PASSWORD_POLICY=strict
PASSWORD_RESET_TEMPLATE=registration/password_reset_email.html
SECRET_NAMESPACE=production
SECRET_ROTATION=monthly
SECURE_PROXY_SSL_HEADER=HTTP_X_FORWARDED_PROTO,https
SESSION_COOKIE_SAMESITE=Strict
TOKEN_ISSUER=storefront
AUTH_USER_MODEL=accounts.CustomerAccount
AWS_DEFAULT_REGION=ap-southeast-2
TOKENIZERS_PARALLELISM=false
PYTEST_ADDOPTS=--reuse-db --cov-report=term-missing -p no:cacheprovider
""")
NODE = _parsed("""
NODE_ENV=production
NODE_OPTIONS=--max-old-space-size=4096 --enable-source-maps
npm_config_user_agent=npm/10.8.2 node/v20.18.0 linux x64 workspaces/false ci/github-actions
npm_lifecycle_script=jest --runInBand --detectOpenHandles --testPathIgnorePatterns=e2e
npm_package_name=@example/token-service
npm_package_dependencies_strings=npm:string-width@4.2.3
npm_package_repository_url=git+ssh://git@example.org/example/token-service.git
npm_package_packageManager=pnpm@9.12.3
JWT_ALGORITHM=RS256
JWT_EXPIRES_IN=15minutes
TOKEN_HEADER=Authorization
ACCESS_TOKEN_STRATEGY=opaque
COOKIE_DOMAIN=example.org
CORS_CREDENTIALS=include
NEXTAUTH_URL=http://localhost:3000/api/auth
MONGODB_URI=mongodb://localhost:27017/shop?retryWrites=true&authSource=admin
REACT_APP_FEATURES=useSyncExternalStore,XMLHttpRequestUpload,OAuth2Client
DEBUG=express:router,socket.io:client
""")
