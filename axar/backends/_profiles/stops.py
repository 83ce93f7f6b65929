"""The reasons that providers give for the end of a reply.

A gateway passes on the words of whichever provider is behind it, so one table holds for all of them.
"""

from typing import Literal

Outcome = Literal["stop", "length", "refusal", "failure"]

_REASONS: dict[Outcome, str] = {
    "stop": """
        stop tool_calls function_call
        end_turn stop_sequence tool_use
        complete completed tool_call
        end eos eos_token stop_word stop_criteria
    """,
    "length": """
        length max_tokens max_output_tokens model_length model_context_window_exceeded
        pause_turn compaction continuation max_messages incomplete
    """,
    "refusal": """
        content_filter refusal content_filtered guardrail_intervened sensitive error_toxic
        safety recitation language blocklist prohibited_content spii escalation model_armor pup_limited_disabled
        other image_safety image_prohibited_content image_recitation image_other no_image
    """,
    "failure": """
        error abort timeout network_error insufficient_system_resource repetition
        failed cancelled queued in_progress steered reasoning_deadline_exceeded
        schema_enforcement_failed server_timeout malformed_model_output malformed_tool_use
        finish_reason_unspecified malformed_function_call malformed_response missing_thought_signature
        too_many_tool_calls unexpected_tool_call
        load unload
    """,
}

# By the reason in lower case. One that is not here is never taken for a success.
OUTCOMES: dict[str, Outcome] = {word: outcome for outcome, words in _REASONS.items() for word in words.split()}
