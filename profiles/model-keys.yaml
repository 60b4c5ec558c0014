# For agents that work with many providers: each key in the environment allows its provider, and
# becomes a secret for it.
secret:
  - ANTHROPIC_API_KEY@api.anthropic.com
  - DEEPSEEK_API_KEY@api.deepseek.com
  - GEMINI_API_KEY@generativelanguage.googleapis.com
  - GOOGLE_GENERATIVE_AI_API_KEY@generativelanguage.googleapis.com
  - GROQ_API_KEY@api.groq.com
  - MISTRAL_API_KEY@api.mistral.ai
  - OPENAI_API_KEY@api.openai.com
  - OPENROUTER_API_KEY@openrouter.ai
  - XAI_API_KEY@api.x.ai
base-url:
  - ANTHROPIC_BASE_URL@api.anthropic.com
  - OPENAI_API_BASE@api.openai.com
  - OPENAI_BASE_URL@api.openai.com
