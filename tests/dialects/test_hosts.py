import pytest

from shepdog_sidecar.policy.providers import is_model_provider

PROVIDERS = """
    api.openai.com eu.api.openai.com mtls-eu.api.openai.com API.Anthropic.com. us-east-1.api.x.ai
    bedrock-runtime.eu-central-1.amazonaws.com bedrock-runtime-fips.us-gov-west-1.amazonaws.com
    bedrock-runtime.cn-north-1.amazonaws.com.cn bedrock-mantle.us-east-1.api.aws
    vpce-0a1b-c2d3.bedrock-runtime.us-east-1.vpce.amazonaws.com aws-external-anthropic.us-west-2.api.aws
    aiplatform.googleapis.com europe-west4-aiplatform.googleapis.com aiplatform.eu.rep.googleapis.com
    acme.openai.azure.com acme.openai.azure.us acme.services.ai.azure.com acme.cognitiveservices.azure.com
    swedencentral.api.cognitive.microsoft.com acme.eastus2.models.ai.azure.com eu.openrouter.ai
    dashscope-intl.aliyuncs.com
"""
OTHERS = """
    api.openai.com.example.test notapi.openai.com bedrock-runtime.s3.amazonaws.com
    bedrock-runtime.s3-us-west-2.amazonaws.com bedrock-runtime.s3.us-east-1.amazonaws.com
    bedrock-agent-runtime.us-east-1.amazonaws.com gmail.googleapis.com my-aiplatform.storage.googleapis.com
    acme.azure-api.net management.azure.com huggingface.co api.github.com api.cohere.example.test
"""


@pytest.mark.parametrize("host", PROVIDERS.split())
def test_a_provider_is_known_in_any_region(host):
    assert is_model_provider(host)


@pytest.mark.parametrize("host", OTHERS.split())
def test_a_host_that_takes_an_agents_writes_is_not(host):
    assert not is_model_provider(host)
