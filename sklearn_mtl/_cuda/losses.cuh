// The losses of _engine/_losses.py, which has the maths, under the same names and codes.

enum { LOG_LOSS, HINGE, SQUARED_HINGE, SQUARED_ERROR };

constexpr float TINY = 1e-20f;

struct Loss {
    int code;

    HELPER float decay(float margin) const { return expf(fmaxf(-fabsf(margin), -46.0f)); }

    HELPER float clip(float dual) const {
        if (code == SQUARED_ERROR) return dual;
        return fminf(fmaxf(dual, 0.0f), code == HINGE ? 1.0f : infinity());
    }

    HELPER float value(float margin) const {
        if (code == LOG_LOSS) return fmaxf(-margin, 0.0f) + log1pf(decay(margin));
        const float shortfall = code == SQUARED_ERROR ? 1.0f - margin : fmaxf(1.0f - margin, 0.0f);
        return code == HINGE ? shortfall : shortfall * shortfall;
    }

    HELPER float gain(float dual) const {
        if (code != LOG_LOSS) return code == HINGE ? dual : dual - 0.25f * dual * dual;
        const float small = fmaxf(fminf(dual, 1.0f - dual), TINY);
        return -small * logf(small) - (1.0f - small) * log1pf(-small);
    }

    HELPER float gap(float dual, float margin) const {
        return value(margin) - gain(dual) + dual * margin;
    }

    HELPER float best_dual(float margin) const {
        if (code == LOG_LOSS)
            return (margin > 0.0f ? decay(margin) : 1.0f) / (1.0f + decay(margin));
        if (code == HINGE) return margin > 1.0f ? 0.0f : 1.0f;
        return clip(2.0f - 2.0f * margin);
    }

    HELPER float curvature(float dual) const {
        if (code == LOG_LOSS) return dual * (1.0f - dual);
        if (code == HINGE) return dual * (1.0f - dual) > 0.0f ? 1.0f : 0.0f;
        return code == SQUARED_ERROR || dual > 0.0f ? 2.0f : 0.0f;
    }

    HELPER float ascend(float dual, float margin, float stiffness) const {
        if (code == LOG_LOSS) {
            const float best = best_dual(margin);
            const float steepest = fminf(fmaxf(fminf(dual, best), 0.5f), fmaxf(dual, best));
            return dual + (best - dual) / (1.0f + stiffness * curvature(steepest));
        }
        const float bend = code == HINGE ? TINY : 0.5f;
        return clip(dual + (1.0f - margin - bend * dual) / (bend + stiffness));
    }
};
