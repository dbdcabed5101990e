"""The hosts of model providers, in every region."""

import re

_REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"
_AWS = r"(?:amazonaws\.com(?:\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn|amazonaws\.eu)"
_LABEL = r"[a-z0-9-]+"

# A host that also serves other things, or anyone's own code, stays out: a write there is the agent's.
_HOSTS = (
    rf"(?:{_LABEL}\.)?api\.(?:openai|anthropic)\.com",
    # A bucket can be named `bedrock-runtime`, so the region must look like one.
    rf"(?:bedrock-runtime|bedrock-mantle|aws-external-anthropic)(?:-fips)?\.{_REGION}\.{_AWS}",
    rf"vpce-{_LABEL}\.bedrock-(?:runtime|mantle)(?:-fips)?\.{_REGION}\.vpce\.{_AWS}",
    rf"(?:{_LABEL}-)?aiplatform(?:\.mtls|\.{_LABEL}\.rep(?:\.mtls)?)?\.googleapis\.com",
    r"(?:generativelanguage|claude|cloudcode-pa)(?:\.mtls)?\.googleapis\.com",
    rf"{_LABEL}\.(?:privatelink\.)?(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)",
    rf"{_LABEL}\.api\.cognitive\.microsoft\.(?:com|us)",
    rf"(?:{_LABEL}\.){{1,2}}(?:models|inference)\.ai\.azure\.com",
    rf"(?:{_LABEL}\.)?api\.(?:x\.ai|groq\.com|fireworks\.ai)",
    rf"(?:api|codestral)\.(?:{_LABEL}\.)?mistral\.ai",
    rf"(?:{_LABEL}\.)?openrouter\.ai",
    rf"dashscope(?:-{_LABEL})?\.aliyuncs\.com",
    r"api\.(?:cohere|together)\.(?:ai|com|xyz)",
    r"api\.(?:cerebras|perplexity|sambanova|z|meta|novita)\.ai",
    r"api\.(?:deepseek|deepinfra|voyageai|minimaxi|studio\.nebius)\.com",
    r"api\.moonshot\.(?:ai|cn)|api\.minimax\.io|open\.bigmodel\.cn",
    r"router\.huggingface\.co|models\.github\.ai|ai-gateway\.vercel\.sh|integrate\.api\.nvidia\.com",
)
_PROVIDER = re.compile("|".join(_HOSTS))
_LONGEST_NAME = 254


def is_model_provider(host: str) -> bool:
    """Whether a host, given without its port, serves models and nothing that an agent is asked to change."""
    return len(host) <= _LONGEST_NAME and _PROVIDER.fullmatch(host.lower().removesuffix(".")) is not None
