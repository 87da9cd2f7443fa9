"""The default agent, which avoids what the explanations predict."""
