"""One turn in a minimised TrueForge session."""

from ledger.core.decoders.v1 import session
from ledger.core.decoders.v1.trueforge import iterations
from ledger.runtimes import schema
from ledger.runtimes.base import Job
from ledger.runtimes.server import Server


class TrueForge(Server):
    url_variable = "TRUEFORGE_BASE_URL"
    key_variable = "TRUEFORGE_API_KEY"
    model_may_be_path = False  # it is a name, which `verify` compares

    def talk(self, job: Job, url: str, key: str | None) -> None:
        from ledger.network.trueforge import converse

        spec = session.minimal_spec(
            str(job.spec.model),
            iteration_limit=iterations(job.spec),
            response_format=schema.response_format(job.schema),
            max_tokens=job.spec.max_tokens,
            temperature=job.spec.temperature,
        )
        allowed = job.spec.allowed_settings or ()
        converse(url, key, spec, job.prompt.decode(), job.timeout, job.output, allowed=allowed)


RUNTIME = TrueForge()
